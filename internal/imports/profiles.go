package imports

import (
	"context"
	"slices"

	"lasso/internal/catalog"
	"lasso/internal/journal"
	"lasso/storage"
)

func (j *job) cut() journal.Cut {
	return journal.Cut{AsOf: j.options.AsOf, Tags: j.file.Fields.Names()}
}

// writeProfiles writes the file, alone or merged onto the profiles as they are now, then replays
// over it the live updates that it does not supersede.
func (j *job) writeProfiles(ctx context.Context, spec storage.TableSpec, rows storage.Stream) (_ *catalog.Table, err error) {
	var base *catalog.Table
	trim := func(batch *journal.Batch) { j.cut().OverReplaced(batch, j.draft.Sticky) }
	if j.adds() && j.draft.Base != nil {
		if base, err = j.draft.Fold(ctx, catalog.ProfileSlot); err == nil {
			base, err = j.startingFrom(base)
		}
		if err != nil {
			return nil, err
		}
		trim = j.cut().OverMerged(j.draft.Sticky)
	}
	table, written, err := j.draft.Write(ctx, spec, base, rows)
	if err != nil {
		return nil, err
	}
	j.result.MergedRows = j.file.Report().Rows - j.result.Erased - written.Distinct
	j.filled = slices.DeleteFunc(j.file.Fields.Names(), func(name string) bool { return written.Filled[name] == 0 })
	if j.draft.Base == nil {
		return table, nil
	}
	if table, err = j.draft.ReplayOver(ctx, table, j.schema, trim); err != nil || j.adds() {
		return table, err
	}
	return table, j.checkLosses(ctx, table)
}

func (j *job) noteProfiles(definition *catalog.Definition) {
	if !j.adds() {
		definition.Cut, definition.Imported = j.cut(), nil
	}
	definition.Imported = slices.Compact(slices.Sorted(slices.Values(append(definition.Imported, j.filled...))))
}
