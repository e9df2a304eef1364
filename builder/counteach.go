package builder

import (
	"reflect"
	"strconv"

	"github.com/Masterminds/squirrel"

	"lasso/query"
)

// CountEach renders one row with the count of each of one or more audiences. An inner SELECT tests
// each leaf once, however many audiences share it.
func CountEach(dialect Dialect, source Source, audiences []query.Node) (string, error) {
	r := newRenderer(dialect, source)
	f := flags{renderer: r, in: r.profiles(), byPredicate: map[string]string{True: True, False: False}}
	f.columns = []string{r.id(f.in) + " AS id"}
	distinct := "id"
	if f.in.Unique {
		distinct = ""
	}
	counts := make([]string, len(audiences))
	for i, audience := range audiences {
		counts[i] = dialect.Count(distinct, combine(audience, f.leaf)) + " AS audience" + strconv.Itoa(i+1)
	}
	return r.finish(text(squirrel.Select(counts...).FromSelect(f.in.selecting(f.columns...), "leaves")))
}

// flags gives each different leaf a column.
type flags struct {
	*renderer
	in          rows
	columns     []string
	byPredicate map[string]string
	// large holds the leaves that are dear to render, or that add a join each time.
	large []flag
}

type flag struct {
	leaf query.Node
	name string
}

func (f *flags) leaf(leaf query.Node) string {
	if small(leaf) {
		return f.column(f.predicate(f.in, leaf))
	}
	for _, known := range f.large {
		if reflect.DeepEqual(known.leaf, leaf) {
			return known.name
		}
	}
	name := f.column(f.predicate(f.in, leaf))
	f.large = append(f.large, flag{leaf, name})
	return name
}

func small(leaf query.Node) bool {
	const shortList = 1000
	switch leaf := leaf.(type) {
	case query.Match:
		return len(leaf.Set.Values) <= shortList
	case query.IDs:
		return len(leaf) <= shortList
	case query.Bucket:
		return true
	}
	return false
}

func (f *flags) column(predicate string) string {
	if f.byPredicate[predicate] == "" {
		f.byPredicate[predicate] = f.aliases.next("leaf")
		f.columns = append(f.columns, predicate+" AS "+f.byPredicate[predicate])
	}
	return f.byPredicate[predicate]
}
