package audience

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"lasso/internal/catalog"
	"lasso/query"
	"lasso/storage"
)

// verdicts remembers which fields are nearly unique, since finding out reads the whole field.
type verdicts struct{ known sync.Map }

type verdictKey struct {
	dataset string
	field   field
}

type verdict struct {
	unique           bool
	generations      [2]string
	backlog, holders int64
	at               time.Time
}

// verdictLife allows for an attached table that changes with no refresh.
const verdictLife = 10 * time.Minute

func generationsOf(snapshot *catalog.Snapshot, f field) [2]string {
	return [2]string{snapshot.Profiles.Generation, snapshot.Table(f.slot).Generation}
}

// recall is sure only if too little has changed for the last verdict to be far wrong.
func (all *verdicts) recall(snapshot *catalog.Snapshot, f field) (unique, sure bool) {
	stored, _ := all.known.Load(verdictKey{snapshot.Name, f})
	v, found := stored.(verdict)
	changes := snapshot.Backlog - v.backlog
	return v.unique, found && v.generations == generationsOf(snapshot, f) && 0 <= changes && changes <= v.holders/10 && time.Since(v.at) < verdictLife
}

func (all *verdicts) reach(snapshot *catalog.Snapshot, f field, found variety) (unique bool) {
	unique = found.nearlyUnique()
	all.known.Store(verdictKey{snapshot.Name, f}, verdict{unique, generationsOf(snapshot, f), snapshot.Backlog, found.holders, time.Now()})
	return unique
}

// variety is how many values a field has, and how many profiles hold them.
type variety struct {
	values, holders int64
	// rareHolders leaves out the commonest values, which may be placeholders such as "none".
	rareHolders int64
}

const (
	placeholders = 3
	manyValues   = 100
)

// nearlyUnique reports whether there is more than one value for every two profiles that hold one.
func (v variety) nearlyUnique() bool {
	return 2*v.values > v.holders || v.values >= manyValues && 2*(v.values-placeholders) > v.rareHolders
}

func tagVariety(ctx context.Context, engine storage.Engine, schema *query.Schema, tag string) (variety, error) {
	spread, err := valueCounts(ctx, engine, tag, query.ValueSet{All: true}, placeholders)
	holders := spread.Audience - spread.Missing
	found := variety{spread.Distinct, holders, holders}
	if !schema.Tags[tag].Multi {
		for _, common := range spread.Rows {
			found.rareHolders -= common.Audience
		}
	}
	return found, err
}

// propertyVariety goes by profiles and not by rows, as each of a person's events repeats their email.
func (s *Service) propertyVariety(ctx context.Context, snapshot *catalog.Snapshot, f field) (variety, error) {
	values, commonest, err := s.propertyValues(ctx, snapshot, f)
	if err != nil || values == 0 {
		return variety{}, err
	}
	held := query.Match{Tag: f.name, Set: query.ValueSet{All: true}, Weight: query.AnyWeight}
	common := query.Match{Tag: f.name, Set: query.UnionOf(query.ValueSet{Values: commonest}), Weight: query.AnyWeight}
	all, rare := holdersOf(f.slot, held), holdersOf(f.slot, query.And{held, query.Not{Child: common}})
	counts, err := snapshot.SQL().CountEach(ctx, slices.Concat(all, rare))
	if err != nil {
		return variety{}, err
	}
	found := variety{values, slices.Min(counts[:len(all)]), slices.Min(counts[len(all):])}
	if f.slot.Fields(snapshot.Schema)[f.name].Multi {
		found.rareHolders = found.holders
	}
	return found, nil
}

// holdersOf gives the profiles with a row that passes. A link's property may be about either end.
func holdersOf(slot catalog.Slot, where query.Node) []query.Node {
	if slot.Kind == storage.Events {
		return []query.Node{query.Event{Name: slot.Name, Where: where, Time: query.Timestamp.All(), Count: query.KeyRange(1, query.Integer.All().Hi.Key)}}
	}
	at := func(end query.End) query.Node {
		return query.Join{Relation: slot.Name, On: []query.End{end}, Where: where, Target: query.Const(true)}
	}
	return []query.Node{at(query.From), at(query.To)}
}

// propertyValues reads the table's rows as if they were profiles, and adds the live events. A live
// value that is rare in the table counts twice, which errs on the safe side.
func (s *Service) propertyValues(ctx context.Context, snapshot *catalog.Snapshot, f field) (values int64, commonest []query.Value, err error) {
	var stored storage.Distribution
	if table := snapshot.Table(f.slot); table.Fields[f.name].Type != "" {
		if stored, err = valueCounts(ctx, s.Catalog.Warehouse().Reader(table.Source()), f.name, query.ValueSet{All: true}, searched); err != nil {
			return 0, nil, err
		}
	}
	rows := map[query.Value]int64{}
	for _, row := range stored.Rows {
		rows[row.Value] = row.Audience
	}
	if f.slot.Kind == storage.Events {
		for _, event := range snapshot.Overlay().Events(f.slot.Name) {
			for _, item := range event.Properties[f.name] {
				rows[item.Value]++
			}
		}
	}
	byRows := slices.SortedFunc(maps.Keys(rows), func(a, b query.Value) int { return cmp.Or(cmp.Compare(rows[b], rows[a]), a.Compare(b)) })
	return stored.Distinct + int64(len(rows)-len(stored.Rows)), cut(byRows, placeholders), nil
}
