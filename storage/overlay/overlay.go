// Package overlay is the speed layer: it lays live changes over a base that knows nothing of them.
//
// Each changed profile is held whole, in a few small in-memory indexes, and masked out of the base.
// An answer is the sum over those disjoint parts, so it is exact on any engine and any warehouse.
package overlay

import (
	"context"
	"maps"
	"slices"
	"sync"

	"lasso/query"
	"lasso/storage"
	"lasso/storage/index"
)

// Patch changes one profile.
type Patch struct {
	ID     query.ID
	Delete bool
	Create bool      // make the profile if it does not exist; otherwise the patch then does nothing
	Set    query.Row // replaces these tags' items, perhaps with none
}

// Base is the data under an overlay.
type Base struct {
	Reader storage.Reader
	// Index, if set, answers in the reader's place, with Resolve for the leaves that it cannot.
	Index   *index.Index
	Resolve index.Resolver
}

func (b Base) engine() storage.Engine {
	if b.Index != nil {
		return b.Index.Engine(b.Resolve)
	}
	return b.Reader
}

// Overlay is an immutable set of changes. All overlays that descend from one New share one base.
type Overlay struct {
	schema   *query.Schema
	attached bool
	layers   []layer // oldest first
	events   *liveEvents

	changed func() query.IDs
	mu      sync.Mutex
	mask    mask      // guarded by mu
	fresh   query.IDs // guarded by mu: see newcomers
}

// mask holds the rows of one base index that the overlay supersedes.
type mask struct {
	of  *index.Index
	set *index.Set
}

// New returns an overlay with no changes. An attached base moves on its own: its tables may hold
// profiles that its index lacks, and may have taken in events that came here live.
func New(schema *query.Schema, attached bool) *Overlay {
	return (&Overlay{schema: schema, attached: attached}).with(nil, newLiveEvents(attached))
}

func (o *Overlay) with(layers []layer, events *liveEvents) *Overlay {
	changed := sync.OnceValue(func() (ids query.IDs) {
		for _, l := range slices.Backward(layers) {
			ids = ids.Union(l.touched)
		}
		return ids
	})
	return &Overlay{schema: o.schema, attached: o.attached, layers: layers, events: events, changed: changed}
}

// ChangesProfiles reports whether any profile differs from the base's.
func (o *Overlay) ChangesProfiles() bool { return len(o.layers) > 0 }

// Apply returns the overlay with more changes, the patches taken in order.
func (o *Overlay) Apply(ctx context.Context, base Base, patches []Patch, events []Event) (*Overlay, error) {
	images, touched, err := o.images(ctx, base, patches)
	if err != nil {
		return nil, err
	}
	layers := o.layers
	if len(touched) > 0 {
		if layers, err = o.push(ctx, images, touched); err != nil {
			return nil, err
		}
	}
	next := o.with(layers, o.events.with(events))
	if base.Index != nil && len(layers) > 0 {
		next.mask = mask{base.Index, base.Index.With(o.maskOf(base.Index), touched)}
	}
	return next, nil
}

// images returns the patched profiles whole, and the ids that changed, those now deleted included.
func (o *Overlay) images(ctx context.Context, base Base, patches []Patch) (*storage.Batch, query.IDs, error) {
	if len(patches) == 0 {
		return nil, nil, nil
	}
	ids := make(query.IDs, len(patches))
	for i, patch := range patches {
		ids[i] = patch.ID
	}
	ids = query.SortIDs(ids)
	before, err := o.Engine(base).Profiles(ctx, ids, o.schema.Tags.Names())
	if err != nil {
		return nil, nil, err
	}
	edits := make(map[query.ID]*edit, len(ids))
	for row := range before.Len() {
		edits[before.IDs.At(row)] = &edit{exists: true, row: row}
	}
	for _, patch := range patches {
		// A delete counts even if the base has no such row: an attached table may have more than its index.
		if edits[patch.ID] == nil && (patch.Create || patch.Delete) {
			edits[patch.ID] = &edit{row: noRow}
		}
		if e := edits[patch.ID]; e != nil {
			e.apply(patch)
		}
	}
	touched := slices.DeleteFunc(ids, func(id query.ID) bool { return edits[id] == nil })
	return editedRows(o.schema.Tags, before, touched, edits), touched, nil
}

const noRow = -1

// edit is the net effect of patches on one profile: a row to start from, and tags that replace its own.
type edit struct {
	exists bool
	row    int
	set    query.Row
}

func (e *edit) apply(patch Patch) {
	switch {
	case patch.Delete:
		*e = edit{row: noRow}
	case !e.exists && !patch.Create:
	case e.set == nil:
		e.exists, e.set = true, patch.Set
	default:
		e.set = maps.Clone(e.set) // It may be a patch's own.
		maps.Copy(e.set, patch.Set)
	}
}

func editedRows(tags query.Fields, before *storage.Batch, ids query.IDs, edits map[query.ID]*edit) *storage.Batch {
	after := storage.NewBatch(tags)
	var kept []*edit
	for _, id := range ids {
		if e := edits[id]; e.exists {
			after.IDs.Append(id)
			kept = append(kept, e)
		}
	}
	for name, column := range after.Columns {
		tag, old := tags[name], before.Columns[name]
		for _, e := range kept {
			if items, replaced := e.set[name]; replaced || e.row == noRow {
				column.AppendRow(tag, items)
			} else {
				column.AppendFrom(old, e.row)
			}
		}
	}
	return after
}

func (o *Overlay) maskOf(x *index.Index) *index.Set {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.mask.of != x && o.ChangesProfiles() { // The index came after these changes.
		o.mask = mask{x, x.With(nil, o.changed())}
	}
	return o.mask.set
}

// Rows streams the changed profiles that exist, whole and in id order.
func (o *Overlay) Rows(ctx context.Context) storage.Stream {
	return stream(ctx, o.schema.Tags, o.layers, o.changed())
}

// Deleted lists the changed profiles that no longer exist.
func (o *Overlay) Deleted(ctx context.Context) (query.IDs, error) {
	existing, err := o.passing(ctx, query.Const(true))
	return o.changed().Without(existing), err
}

// passing lists the changed profiles that pass a condition with no leaf on other tables.
func (o *Overlay) passing(ctx context.Context, where query.Node) (query.IDs, error) {
	ids, err := layerParts(o.layers).ids(ctx, split{layers: where}, nil, len(o.changed()))
	return ids.List(), err
}
