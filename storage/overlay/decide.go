package overlay

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"lasso/query"
	"lasso/storage"
)

// decision is the evaluator's answer to one event or sequence leaf, for the people whom the base
// cannot answer for. It is immutable; the next one reconsiders only those for whom something changed.
type decision struct {
	events, newcomers int // how many there were; both only grow
	window            query.Range
	ids, passing      query.IDs
	times             []stamp // of every event that was looked at
}

type stamp struct {
	time int64
	id   query.ID
}

// memory is what all overlays over one base have learnt of it.
type memory struct {
	mayRepeat bool
	mu        sync.Mutex
	stored    map[string]storage.History // by name; has a key, perhaps with no events, for each id asked about
	decisions map[string]decision
}

// mostDecisions bounds the leaves that are remembered.
const mostDecisions = 64

func (l *liveEvents) decide(ctx context.Context, schema *query.Schema, reader storage.Reader, leaf query.Node, newcomers query.IDs) (decision, error) {
	if l.count == 0 && len(newcomers) == 0 {
		return decision{}, nil
	}
	steady, window, spelling := query.SplitWindow(leaf)
	key, err := json.Marshal([]any{query.Print(schema, steady), spelling})
	if err != nil {
		return decision{}, err
	}
	last := l.memory.decision(string(key))
	if last.events > l.count || last.newcomers > len(newcomers) { // It is of a later version.
		last = decision{}
	}
	names := query.EventNames(leaf)
	unsettled := l.unsettled(last, names, window, newcomers)
	next := last
	next.events, next.newcomers, next.window = l.count, len(newcomers), window
	if len(unsettled) > 0 {
		history, err := l.history(ctx, reader, names, unsettled)
		if err != nil {
			return decision{}, err
		}
		next.ids, next.passing = last.ids.Union(unsettled), last.passing.Without(unsettled).Union(history.Passing(schema, leaf, unsettled))
		if spelling != "" && (last.events != l.count || len(next.ids) > len(last.ids)) {
			next.times = slices.DeleteFunc(slices.Clone(last.times), func(s stamp) bool { _, again := history[s.id]; return again })
			for id, events := range history {
				for _, event := range events {
					next.times = append(next.times, stamp{event.Time, id})
				}
			}
		}
	}
	l.memory.remember(string(key), next)
	return next, nil
}

// unsettled lists those with an event since a decision, those new to it, and those with an event
// that has entered or left the window.
func (l *liveEvents) unsettled(last decision, names []string, window query.Range, newcomers query.IDs) (ids query.IDs) {
	for list := l; list.count > last.events; list = list.earlier {
		for _, event := range list.added {
			if slices.Contains(names, event.Name) {
				ids = append(ids, event.ID)
			}
		}
	}
	if len(newcomers) > last.newcomers {
		ids = append(ids, newcomers.Without(last.ids)...)
	}
	if window != last.window {
		within := func(r query.Range, time int64) bool { return r.Lo.Key <= time && time <= r.Hi.Key }
		for _, s := range last.times {
			if within(window, s.time) != within(last.window, s.time) {
				ids = append(ids, s.id)
			}
		}
	}
	return query.SortIDs(ids)
}

// history returns some people's stored and live events together.
func (l *liveEvents) history(ctx context.Context, reader storage.Reader, names []string, ids query.IDs) (storage.History, error) {
	whole := make(storage.History, len(ids))
	for _, name := range names {
		stored, err := l.memory.storedEvents(ctx, reader, name, ids)
		if err != nil {
			return nil, err
		}
		live := l.named(name, ids)
		for i, id := range ids {
			whole[id] = append(append(whole[id], stored[i]...), l.memory.unseen(stored[i], live[id])...)
		}
	}
	return whole, nil
}

func (m *memory) decision(key string) decision {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.decisions[key]
}

func (m *memory) remember(key string, d decision) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.decisions[key]; !known && len(m.decisions) >= mostDecisions {
		clear(m.decisions)
	}
	m.decisions[key] = d
}

// storedEvents returns each id's events in the base, asking the warehouse only about ids that are new to it.
func (m *memory) storedEvents(ctx context.Context, reader storage.Reader, name string, ids query.IDs) ([][]query.Occurrence, error) {
	events, unknown := m.recall(name, ids, nil)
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
	events, _ = m.recall(name, ids, loaded)
	return events, nil
}

func (m *memory) recall(name string, ids query.IDs, learnt storage.History) (events [][]query.Occurrence, unknown query.IDs) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stored[name] == nil {
		m.stored[name] = storage.History{}
	}
	known := m.stored[name]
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
func (m *memory) unseen(stored, live []query.Occurrence) []query.Occurrence {
	if !m.mayRepeat || len(live) == 0 {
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
