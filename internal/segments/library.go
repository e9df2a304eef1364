// Package segments keeps a dataset's saved segments: rules and fixed lists, their history and their
// sizes. A segment is never materialised. Each use evaluates it on the snapshot in hand.
package segments

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"lasso/internal/catalog"
	"lasso/internal/idpack"
	"lasso/query"
	"lasso/storage"
	"lasso/storage/state"
)

// Library holds each dataset's newest segments in memory.
type Library struct {
	catalog *catalog.Catalog
	shelves sync.Map // by dataset
}

type shelf struct {
	loading sync.Mutex
	set     atomic.Pointer[Set]
}

// NewLibrary returns a library that loads segments when they are first needed.
func NewLibrary(datasets *catalog.Catalog) *Library { return &Library{catalog: datasets} }

// View is a snapshot with its segments.
type View struct {
	*catalog.Snapshot
	*Set
}

// errStale says that segments have been edited since a snapshot, and their rows with them.
var errStale = errors.New("the segments have changed")

// Acquire is the catalogue's, with segments. The caller releases the view.
func (l *Library) Acquire(ctx context.Context, dataset string) (View, error) {
	return l.acquire(ctx, dataset, l.catalog.Acquire)
}

// AcquireLatest is the catalogue's, with segments.
func (l *Library) AcquireLatest(ctx context.Context, dataset string) (View, error) {
	return l.acquire(ctx, dataset, l.catalog.AcquireLatest)
}

func (l *Library) acquire(ctx context.Context, dataset string, take func(context.Context, string) (*catalog.Snapshot, error)) (View, error) {
	for ; ; take = l.catalog.AcquireLatest {
		snapshot, err := take(ctx, dataset)
		if err != nil {
			return View{}, err
		}
		set, err := l.setOf(ctx, snapshot)
		if err == nil {
			return View{snapshot, set}, nil
		}
		if snapshot.Release(); !errors.Is(err, errStale) {
			return View{}, err
		}
	}
}

func (l *Library) setOf(ctx context.Context, snapshot *catalog.Snapshot) (*Set, error) {
	found, known := l.shelves.Load(snapshot.Name)
	if !known {
		found, _ = l.shelves.LoadOrStore(snapshot.Name, &shelf{})
	}
	shelf := found.(*shelf)
	if set := shelf.set.Load(); set != nil && set.definition == snapshot.Definition {
		return set, nil
	}
	shelf.loading.Lock()
	defer shelf.loading.Unlock()
	last := shelf.set.Load()
	if last != nil && last.definition == snapshot.Definition {
		return last, nil
	}
	// The work is shared, so it goes on when the request that began it leaves.
	saved, err := l.load(context.WithoutCancel(ctx), snapshot, last)
	if err != nil {
		return nil, err
	}
	set := newSet(snapshot.Definition, saved)
	shelf.set.Store(set)
	return set, nil
}

// load reads the segments that the last set lacks.
func (l *Library) load(ctx context.Context, snapshot *catalog.Snapshot, last *Set) (map[string]*segment, error) {
	all, missing := map[string]*segment{}, []string{}
	for name, entry := range snapshot.Segments.Saved {
		if last != nil && last.definition.Incarnation == snapshot.Incarnation && last.definition.Segments.Saved[name] == entry {
			all[name] = last.saved[name]
		} else {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return all, nil
	}
	return all, l.catalog.Store().View(ctx, func(tx state.Queries) error {
		err := checkFresh(ctx, tx, snapshot)
		for i := 0; i < len(missing) && err == nil; i++ {
			all[missing[i]], err = readSegment(ctx, tx, snapshot.Name, missing[i], snapshot.Segments.Saved[missing[i]].Version)
		}
		return err
	})
}

// checkFresh returns errStale unless the store holds the snapshot's segments.
func checkFresh(ctx context.Context, tx state.Queries, snapshot *catalog.Snapshot) error {
	row, err := tx.Dataset(ctx, snapshot.Name, -1)
	var stored catalog.Definition
	if err == nil && row.Exists {
		err = json.Unmarshal(row.Definition, &stored)
	}
	if err == nil && (stored.Incarnation != snapshot.Incarnation || stored.Segments.Stamp != snapshot.Segments.Stamp) {
		return errStale
	}
	return err
}

func readEdit(ctx context.Context, tx state.Queries, dataset, name string, version int64) (edit storedEdit, _ error) {
	body, err := tx.SegmentEdit(ctx, dataset, name, version)
	if err == nil {
		err = json.Unmarshal(body, &edit)
	}
	return edit, err
}

func readSegment(ctx context.Context, tx state.Queries, dataset, name string, version int64) (s *segment, err error) {
	s = &segment{}
	if s.storedEdit, err = readEdit(ctx, tx, dataset, name, version); err != nil {
		return nil, err
	}
	if s.Kind == Rule {
		s.where, err = query.DecodeJSON(s.Where)
		return s, err
	}
	parts, err := tx.Members(ctx, dataset, name)
	var ids storage.IDs
	for _, part := range parts {
		err = errors.Join(err, idpack.Unpack(&ids, part))
	}
	s.members = ids.List()
	return s, err
}

// forgetDeleted frees the segments of datasets that are gone.
func (l *Library) forgetDeleted() {
	served := map[any]bool{}
	for _, name := range l.catalog.Names() {
		served[name] = true
	}
	for name := range l.shelves.Range {
		if !served[name] {
			l.shelves.Delete(name)
		}
	}
}
