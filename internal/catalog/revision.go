package catalog

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lasso/builder"
	"lasso/internal/journal"
	"lasso/storage"
	"lasso/storage/overlay"
	"lasso/storage/state"
)

// errStale says that the store holds a later revision.
var errStale = errors.New("the revision is out of date")

// revision is one definition of a dataset, open for reading. It holds leases on its tables, and its
// index, until its last reader leaves.
type revision struct {
	catalog    *Catalog
	name       string
	number     int64
	definition *Definition
	source     builder.Source
	reader     storage.Reader
	index      *indexState
	references atomic.Int64

	latest atomic.Int64 // the highest version known to be committed
	head   atomic.Pointer[head]
	// inherited spares the first catch-up the whole journal, if the last revision had the same profiles.
	inherited *head
	mu        sync.Mutex
	flight    *flight // the catch-up under way, if any
}

// head is a revision with the journal applied up to one version.
type head struct {
	row      state.Dataset
	overlay  *overlay.Overlay
	erasures []*journal.Batch
	// eventsThrough is the row's version, except in an inherited head that must read its events again.
	eventsThrough int64
}

type flight struct {
	done chan struct{}
	err  error
}

// load opens the revision in a row. It gives nil for a dataset that this instance does not serve.
func (c *Catalog) load(ctx context.Context, row state.Dataset) (*revision, error) {
	if !row.Exists {
		return nil, nil
	}
	definition, err := decodeDefinition(row)
	if err != nil || definition.Attachment != nil && !slices.Contains(c.options.Attached, row.Name) {
		return nil, err
	}
	if err := c.leases.hold(ctx, definition.generations()...); err != nil {
		return nil, err
	}
	// The tables are safe only if the revision was still the newest once they were leased.
	again, err := c.store.Dataset(ctx, row.Name, row.Revision)
	if err == nil && again.Revision != row.Revision {
		err = errStale
	}
	if err != nil {
		c.leases.release(definition.generations()...)
		return nil, err
	}
	r := &revision{catalog: c, name: row.Name, number: row.Revision, definition: definition, source: definition.Source()}
	r.reader, r.index = c.warehouse.Reader(r.source), c.indexes.retain(row.Name, definition, again.Version)
	r.references.Store(1)
	r.latest.Store(again.Version)
	return r, nil
}

func (r *revision) inherit(old *revision) {
	h := old.head.Load()
	if h == nil || !r.definition.sameProfiles(old.definition) {
		return
	}
	inherited := *h
	if r.inherited = &inherited; reflect.DeepEqual(r.definition.Schema, old.definition.Schema) && reflect.DeepEqual(r.definition.Events, old.definition.Events) {
		return
	}
	inherited.overlay = h.overlay.WithoutEvents(r.definition.Schema)
	for _, table := range r.definition.Events {
		inherited.eventsThrough = min(inherited.eventsThrough, table.Folded)
	}
}

func (r *revision) release() {
	if r.references.Add(-1) == 0 {
		r.catalog.indexes.release(r.index)
		r.catalog.leases.release(r.definition.generations()...)
	}
}

func (r *revision) advance(version int64) {
	for known := r.latest.Load(); known < version && !r.latest.CompareAndSwap(known, version); {
		known = r.latest.Load()
	}
}

// await returns a head that holds every version known so far.
func (r *revision) await(ctx context.Context) (*head, error) {
	for wanted := r.latest.Load(); ; {
		if h := r.head.Load(); h != nil && h.row.Version >= wanted {
			return h, nil
		}
		if f := r.catchUpSoon(); f != nil {
			select {
			case <-f.done:
				if f.err != nil {
					return nil, f.err
				}
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
}

// catchUpLimit frees a catch-up from a warehouse that hangs.
const catchUpLimit = 5 * time.Minute

// catchUpSoon starts to apply the journal if the head lags. The work is shared, so it belongs to no
// request and goes on when one leaves.
func (r *revision) catchUpSoon() *flight {
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.head.Load(); r.flight != nil || h != nil && h.row.Version >= r.latest.Load() {
		return r.flight
	}
	f := &flight{done: make(chan struct{})}
	r.flight = f
	r.references.Add(1)
	r.catalog.background.Go(func() {
		defer close(f.done)
		defer r.release()
		ctx, cancel := context.WithTimeout(r.catalog.ctx, catchUpLimit)
		defer cancel()
		f.err = r.catchUp(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.flight = nil
	})
	return f
}

func (r *revision) catchUp(ctx context.Context) error {
	folded := r.definition.Folded()
	next := head{overlay: overlay.New(r.definition.Schema, r.definition.Attachment != nil), row: state.Dataset{Version: folded}, eventsThrough: folded}
	if h := cmp.Or(r.head.Load(), r.inherited); h != nil {
		next = *h
	}
	var patches []overlay.Patch
	var events []overlay.Event
	err := r.catalog.store.View(ctx, func(tx state.Queries) (err error) {
		applied, after := next.row.Version, next.eventsThrough
		if next.row, err = tx.Dataset(ctx, r.name, r.number); err != nil {
			return err
		}
		if next.row.Revision != r.number {
			return errStale
		}
		next.eventsThrough = next.row.Version
		return journal.Replay(ctx, tx, r.name, r.definition.Schema, after, next.row.Version, func(batch *journal.Batch) error {
			if batch.Version <= applied && batch.Kind != journal.Events {
				return nil
			}
			if batch.Kind == journal.Erasures {
				next.erasures = append(slices.Clip(next.erasures), &journal.Batch{Version: batch.Version, Erased: batch.Erased})
			}
			r.definition.Pending(batch)
			patches, events = append(patches, batch.Patches...), append(events, batch.Events...)
			return nil
		})
	})
	if err != nil {
		return err
	}
	return r.withBase(func(base overlay.Base) error {
		applied, err := next.overlay.Apply(ctx, base, patches, events)
		if err == nil {
			next.overlay = applied
			r.inherited = nil
			r.head.Store(&next)
		}
		return err
	})
}

// Folded is the version up to which every table holds the journal.
func (d *Definition) Folded() int64 {
	folded := d.Profiles.Folded
	for _, table := range d.Tables() {
		folded = min(folded, table.Folded)
	}
	return folded
}

// Pending trims a batch to what the tables lack, and turns its erasures into deletes.
func (d *Definition) Pending(batch *journal.Batch) {
	if d.Attachment != nil {
		d.Cut.OverReplaced(batch, d.Sticky)
	}
	for _, id := range batch.Erased {
		batch.Patches = append(batch.Patches, overlay.Patch{ID: id, Delete: true})
	}
	if batch.Erased = nil; batch.Version <= d.Profiles.Folded {
		batch.Patches = nil
	}
	batch.Events = slices.DeleteFunc(batch.Events, func(event overlay.Event) bool {
		return batch.Version <= d.Events[event.Name].Folded || d.Attachment != nil && batch.At.Before(d.Cut.AsOf)
	})
}

// LiveEvents is the number of events that a dataset holds in memory on this instance.
func (c *Catalog) LiveEvents(name string) int {
	r := c.retain(name)
	if r == nil {
		return 0
	}
	defer r.release()
	if h := r.head.Load(); h != nil {
		return h.overlay.EventCount()
	}
	return 0
}
