package imports

import (
	"context"
	"errors"
	"slices"
	"time"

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
func (j *job) check(ctx context.Context) error {
	if j.draft.Base == nil {
		return nil
	}
	if err := checkMode(j.draft.Base, j.options); err != nil {
		return err
	}
	switch slot := j.slot(); {
	case slot.Kind == storage.Events && !j.adds():
		return j.checkHorizon(j.draft.EventHorizon)
	case slot.Kind != storage.Profiles:
		return nil
	case !j.options.AsOf.IsZero():
		return j.checkHorizon(j.draft.Horizon)
	}
	_, err := j.catalog.Store().FirstEntryAfter(ctx, j.dataset, 0, string(journal.Updates))
	if err == nil {
		return errNeedsAsOf("updates")
	}
	if errors.Is(err, state.ErrNotFound) {
		return j.checkHorizon(j.draft.Horizon)
	}
	return err
}

func (j *job) checkHorizon(horizon time.Time) error {
	if j.options.AsOf.IsZero() && !horizon.IsZero() {
		return errNeedsAsOf("changes")
	}
	return catalog.CheckHorizon(j.options.AsOf, horizon)
}

func errNeedsAsOf(what string) error {
	return fault.New(fault.Conflict, "as_of_required",
		"the dataset has live %s, so give as_of, the moment at which the file's source was cut; later %[1]s are then kept over the file", what)
}

// checkLosses refuses a replace that looks like a truncated or wrong file, unless it is confirmed.
func (j *job) checkLosses(ctx context.Context, table *catalog.Table) error {
	old := j.draft.Profiles
	if j.options.Confirm || old.Rows == 0 {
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
	lost, err := writer.Orphans(ctx, old.Mapping, table.Mapping)
	if err == nil && lost > old.Rows/2 {
		return fault.New(fault.Conflict, "confirmation_required",
			"the file lacks %d of the dataset's %d profiles, which is over half; give confirm=true if that is meant", lost, old.Rows)
	}
	return err
}
