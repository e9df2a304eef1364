package export

import (
	"context"
	"errors"
	"slices"
	"sync"

	"lasso/internal/fault"
	"lasso/internal/idpack"
	"lasso/internal/journal"
	"lasso/query"
	"lasso/storage"
	"lasso/storage/state"
)

// gone is the people erased above some version, up to another.
type gone struct {
	through int64
	listed  query.IDs
	hashed  *journal.Erased // if their ids are not all known
}

func (g *gone) has(id query.ID) bool {
	if g.hashed != nil {
		return g.hashed.Has(id)
	}
	return g.listed.Has(id)
}

func (g *gone) among(ids storage.IDs) bool {
	if g.hashed == nil && ids.Len() > 0 {
		if next, _ := slices.BinarySearchFunc(g.listed, ids.At(0), query.ID.Compare); next == len(g.listed) || g.listed[next].Compare(ids.At(ids.Len()-1)) > 0 {
			return false
		}
	}
	for i := range ids.Len() {
		if g.has(ids.At(i)) {
			return true
		}
	}
	return false
}

// goneFrom returns nil if nobody has been erased since the export was last cleaned. It takes their
// ids from the journal while that has them, which spares hashing every id of the export.
func (s *Service) goneFrom(ctx context.Context, e *Export) (*gone, error) {
	const mostEntries = 2000
	erasures, err := s.store.ErasureCounts(ctx, e.Dataset, e.Clean)
	if err != nil || len(erasures) == 0 {
		return nil, err
	}
	g, schema := &gone{through: erasures[len(erasures)-1].Version}, &query.Schema{ID: query.IDSpec{Type: e.IDType}}
	for _, erasure := range erasures {
		before := len(g.listed)
		err := journal.Replay(ctx, s.store.Queries, e.Dataset, schema, erasure.Version-1, erasure.Version, func(batch *journal.Batch) error {
			g.listed = append(g.listed, batch.Erased...)
			return nil
		})
		if err != nil || int64(len(g.listed)-before) < erasure.People || len(erasures) > mostEntries {
			g.hashed, err = s.catalog.Erased(ctx, s.store.Queries, e.Dataset, g.through)
			return g, err
		}
	}
	g.listed = query.SortIDs(g.listed)
	return g, nil
}

// clean returns the export without anyone whose erasure was acknowledged before the call.
func (s *Service) clean(ctx context.Context, e *Export) (*Export, error) {
	if erasures, err := s.store.ErasureCounts(ctx, e.Dataset, e.Clean); err != nil || len(erasures) == 0 {
		return e, err
	}
	turn, _ := s.cleaning.LoadOrStore(e.ID, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	defer s.cleaning.Delete(e.ID) // It only saves work: of two revisions at once, one is refused.
	for {
		e, err := s.stored(ctx, e.Dataset, e.ID)
		if err != nil {
			return nil, err
		}
		gone, err := s.goneFrom(ctx, e)
		if err != nil || gone == nil {
			return e, err
		}
		if next, err := s.revise(ctx, e, gone, ""); !errors.Is(err, errOvertaken) {
			return next, err
		}
	}
}

var errOvertaken = errors.New("another revision of the export came first")

// revise rewrites the parts that hold anyone who is gone, and the one whose file is torn, if one is named.
func (s *Service) revise(ctx context.Context, e *Export, gone *gone, torn string) (_ *Export, err error) {
	ctx = context.WithoutCancel(ctx) // Or a client that times out might never see the work end.
	next := *e
	next.Revision, next.Clean, next.Parts = e.Revision+1, gone.through, slices.Clone(e.Parts)
	r := &revision{service: s, export: &next}
	for index := 0; index < len(e.Parts) && err == nil; index++ {
		err = r.rewrite(ctx, e, index, gone, torn != "" && e.Parts[index].Name == torn)
	}
	if err == nil {
		err = SyncPath(s.folder.file(e.ID, ""))
	}
	if err == nil {
		err = s.replace(ctx, &next)
	}
	if err == nil {
		r.settle()
		return &next, s.removeReplaced(&next)
	}
	if !errors.Is(err, state.ErrUnavailable) {
		r.discard()
	}
	if now, failure := s.stored(ctx, e.Dataset, e.ID); failure != nil || now.Revision != e.Revision {
		return nil, errOvertaken
	}
	return nil, err
}

// holds reports whether anyone who is gone is in a part, as it is in this or a later revision.
func (s *Service) holds(ctx context.Context, e *Export, index int, gone *gone) (bool, error) {
	err := s.Runs(ctx, e, index, func(run *Run) error {
		if gone.among(run.IDs) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}

// rewrite gives a part new files if it is torn or holds anyone who is gone.
func (r *revision) rewrite(ctx context.Context, old *Export, index int, gone *gone, torn bool) error {
	if stale, err := r.service.holds(ctx, old, index, gone); err != nil || !stale && !torn {
		return err
	}
	files, err := r.begin(&r.export.Parts[index])
	if err != nil {
		return err
	}
	return files.write(func(yield func(*Run) error) error {
		return r.service.Runs(ctx, old, index, func(run *Run) error {
			if gone.among(run.IDs) {
				run = run.Keep(func(_ int, id query.ID) bool { return !gone.has(id) })
			}
			return yield(run)
		})
	})
}

// replace stores the export's next revision.
func (s *Service) replace(ctx context.Context, e *Export) error {
	row, err := e.row()
	if err != nil {
		return err
	}
	return s.store.Update(ctx, func(tx state.Queries) error { return tx.ReviseExport(ctx, row) })
}

// Revise brings an export up to date with erasures, even if it has expired. It returns nil if it is gone.
func (s *Service) Revise(ctx context.Context, dataset, id string) (*Export, error) {
	e, err := s.stored(ctx, dataset, id)
	if err == nil {
		e, err = s.clean(ctx, e)
	}
	switch {
	case errors.Is(err, errFilesLost): // What is left of it cannot be cleaned.
		return nil, s.remove(ctx, dataset, id)
	case fault.Is(err, fault.NotFound):
		return nil, nil
	}
	return e, err
}

// Scrub takes erased people out of everything that is kept of a dataset's exports.
func (s *Service) Scrub(ctx context.Context, dataset string, erased *journal.Erased) error {
	ids, err := s.store.ExportIDs(ctx, dataset)
	for _, id := range ids {
		_, failure := s.Revise(ctx, dataset, id)
		err = errors.Join(err, failure, s.scrubSkips(ctx, dataset, id, erased))
	}
	return errors.Join(err, s.Sweep(ctx))
}

func (s *Service) scrubSkips(ctx context.Context, dataset, id string, erased *journal.Erased) error {
	skips, err := s.store.Skips(ctx, dataset, id)
	for _, skip := range skips {
		var ids storage.IDs
		if err := idpack.Unpack(&ids, skip.IDs); err != nil {
			return err
		}
		if kept := slices.DeleteFunc(ids.List(), erased.Has); len(kept) < ids.Len() {
			skip.IDs = idpack.Append(nil, storage.IDsOf(kept))
			err = errors.Join(err, s.store.Update(ctx, func(tx state.Queries) error { return tx.SaveSkip(ctx, dataset, id, skip) }))
		}
	}
	return err
}
