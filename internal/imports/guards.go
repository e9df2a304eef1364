package imports

import (
	"context"
	"errors"
	"slices"

	"lasso/internal/catalog"
	"lasso/internal/fault"
	"lasso/internal/ingest"
	"lasso/internal/journal"
	"lasso/query"
	"lasso/storage"
	"lasso/storage/state"
)

// checkMode makes the caller choose between replacing and adding, once there is something to lose.
func checkMode(snapshot *catalog.Snapshot, options ingest.Options) error {
	slot := slotOf(options)
	table := snapshot.Table(slot)
	if options.Mode != "" || table == nil {
		return nil
	}
	hasRows, adding := table.Rows > 0, ingest.Append
	switch slot.Kind {
	case storage.Profiles:
		hasRows, adding = hasRows || snapshot.Overlay().ChangesProfiles(), ingest.Merge
	case storage.Events:
		hasRows = hasRows || len(snapshot.Overlay().Events(slot.Name)) > 0
	}
	if hasRows {
		return fault.New(fault.Conflict, "mode_required", "dataset %q already has such %s; give mode=replace or mode=%s", snapshot.Name, slot.Kind, adding)
	}
	return nil
}

// check refuses an import that could lose data by a guess.
func check(ctx context.Context, store *state.Store, snapshot *catalog.Snapshot, options ingest.Options) error {
	if err := checkMode(snapshot, options); err != nil {
		return err
	}
	var live bool
	horizon := snapshot.Horizon
	switch slot := slotOf(options); {
	case slot.Kind == storage.Profiles:
		_, err := store.FirstEntryAfter(ctx, snapshot.Name, 0, string(journal.Updates))
		if live = err == nil; !live && !errors.Is(err, state.ErrNotFound) {
			return err
		}
	case slot.Kind == storage.Events && options.Mode != ingest.Append:
		horizon, live = snapshot.EventHorizon, len(snapshot.Overlay().Events(slot.Name)) > 0
	default:
		return nil
	}
	if options.AsOf.IsZero() && (live || !horizon.IsZero()) {
		return errNeedsAsOf
	}
	return catalog.CheckHorizon(options.AsOf, horizon)
}

var errNeedsAsOf = fault.New(fault.Conflict, "as_of_required",
	"the dataset has live changes, so give as_of, the moment at which the file's source was cut; later changes are then kept over the file")

// checkLosses refuses a replace that looks like a truncated or wrong file, unless it is confirmed.
func (j *job) checkLosses(ctx context.Context, table *catalog.Table) error {
	if j.options.Confirm {
		return nil
	}
	if lost := slices.DeleteFunc(slices.Clone(j.draft.Imported), func(tag string) bool { return slices.Contains(j.filled, tag) }); len(lost) > 0 {
		return fault.New(fault.Conflict, "confirmation_required",
			"the file has no value for %s, which earlier imports filled, so conditions that exclude by it would match everyone; give confirm=true if that is meant", query.Excerpts(lost))
	}
	writer, err := j.draft.Writer()
	if err != nil {
		return err
	}
	old, err := j.draft.Fold(ctx, catalog.ProfileSlot)
	if err != nil || old.Rows == 0 {
		return err
	}
	lost, err := writer.Orphans(ctx, old.Mapping, table.Mapping)
	if err == nil && lost > old.Rows/2 {
		return fault.New(fault.Conflict, "confirmation_required",
			"the file lacks %d of the dataset's %d profiles, which is over half; give confirm=true if that is meant", lost, old.Rows)
	}
	return err
}
