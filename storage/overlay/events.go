package overlay

import (
	"context"
	"maps"
	"slices"
	"sync"

	"lasso/query"
	"lasso/storage"
)

// Event is one live event.
type Event struct {
	ID query.ID
	query.Occurrence
}

// liveEvents is an immutable list of events, which grows by linking to the one before.
type liveEvents struct {
	earlier *liveEvents
	added   []Event
	byName  func() map[string]named
	stored  *storedEvents
}

// named holds the live events of one name.
type named struct {
	ids     query.IDs
	history storage.History
}

// storedEvents remembers the base's events of the profiles that have live ones.
type storedEvents struct {
	mayRepeat bool
	mu        sync.Mutex
	byName    map[string]storage.History // has a key, perhaps with no events, for each id asked about
}

func newLiveEvents(mayRepeat bool) *liveEvents {
	return &liveEvents{stored: &storedEvents{mayRepeat: mayRepeat, byName: map[string]storage.History{}}}
}

func (l *liveEvents) empty() bool { return l.added == nil }

func (l *liveEvents) with(events []Event) *liveEvents {
	if len(events) == 0 {
		return l
	}
	// The link holds only the events, so that each older list's lookup can be collected.
	next := &liveEvents{earlier: &liveEvents{earlier: l.earlier, added: l.added}, added: events, stored: l.stored}
	next.byName = sync.OnceValue(next.group)
	return next
}

func (l *liveEvents) group() map[string]named {
	groups := map[string]named{}
	for list := l; list != nil; list = list.earlier {
		for _, event := range list.added {
			if groups[event.Name].history == nil {
				groups[event.Name] = named{history: storage.History{}}
			}
			history := groups[event.Name].history
			history[event.ID] = append(history[event.ID], event.Occurrence)
		}
	}
	for name, group := range groups {
		groups[name] = named{query.SortIDs(slices.Collect(maps.Keys(group.history))), group.history}
	}
	return groups
}

func (l *liveEvents) named(name string) named {
	if l.empty() {
		return named{}
	}
	return l.byName()[name]
}

// decide returns the ids with a live event that a leaf reads, and those of them that pass it.
func (l *liveEvents) decide(ctx context.Context, schema *query.Schema, reader storage.Reader, leaf query.Node) (active, passing query.IDs, _ error) {
	names := query.EventNames(leaf)
	for _, name := range names {
		active = active.Union(l.named(name).ids)
	}
	whole := make(storage.History, len(active))
	for _, name := range names {
		stored, err := l.stored.of(ctx, reader, name, active)
		if err != nil {
			return nil, nil, err
		}
		live := l.named(name).history
		for i, id := range active {
			whole[id] = append(append(whole[id], stored[i]...), l.stored.unseen(stored[i], live[id])...)
		}
	}
	return active, whole.Passing(schema, leaf, active), nil
}

// of returns each id's events in the base, asking the warehouse only about ids that are new to it.
func (s *storedEvents) of(ctx context.Context, reader storage.Reader, name string, ids query.IDs) ([][]query.Occurrence, error) {
	events, unknown := s.recall(name, ids, nil)
	if len(unknown) == 0 {
		return events, nil
	}
	loaded := make(storage.History, len(unknown))
	for _, id := range unknown {
		loaded[id] = nil
	}
	if err := loaded.Load(ctx, reader, name, unknown); err != nil {
		return nil, err
	}
	events, _ = s.recall(name, ids, loaded)
	return events, nil
}

func (s *storedEvents) recall(name string, ids query.IDs, learnt storage.History) (events [][]query.Occurrence, unknown query.IDs) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] == nil {
		s.byName[name] = storage.History{}
	}
	known := s.byName[name]
	maps.Copy(known, learnt)
	events = make([][]query.Occurrence, len(ids))
	for i, id := range ids {
		var asked bool
		if events[i], asked = known[id]; !asked {
			unknown = append(unknown, id)
		}
	}
	return events, unknown
}

// unseen leaves out the live events that the base has taken in. Each stored event stands for one.
func (s *storedEvents) unseen(stored, live []query.Occurrence) []query.Occurrence {
	if !s.mayRepeat || len(live) == 0 {
		return live
	}
	live = slices.Clone(live)
	for _, event := range stored {
		same := func(other query.Occurrence) bool {
			return other.Time == event.Time && other.Properties.Equal(event.Properties)
		}
		if at := slices.IndexFunc(live, same); at >= 0 {
			live = slices.Delete(live, at, at+1)
		}
	}
	return live
}

// Events lists the live events of one name.
func (o *Overlay) Events(name string) []Event {
	var events []Event
	for list := o.events; list != nil; list = list.earlier {
		for _, event := range list.added {
			if event.Name == name {
				events = append(events, event)
			}
		}
	}
	return events
}

// EventRows streams events of one name, which has the given properties.
func EventRows(properties query.Fields, events []Event) storage.Stream {
	return func(yield func(*storage.Batch) error) error {
		for chunk := range slices.Chunk(events, largestLayer) {
			batch := storage.NewBatch(properties)
			for _, event := range chunk {
				batch.AppendRow(properties, event.ID, event.Properties)
				batch.Times = append(batch.Times, event.Time)
			}
			if err := yield(batch); err != nil {
				return err
			}
		}
		return nil
	}
}
