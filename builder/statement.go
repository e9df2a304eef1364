package builder

import (
	"github.com/Masterminds/squirrel"

	"lasso/query"
)

// Count renders the statement that counts an audience. Its one row holds the audience and, unless
// the profiles are managed and so of a known number, the total.
func Count(dialect Dialect, source Source, where query.Node) (string, error) {
	r := newRenderer(dialect, source)
	in := r.profiles()
	if source.Profiles.Managed {
		r.restrict(in, where)
		return r.finish(text(in.selecting(r.count(in, True) + " AS audience")))
	}
	return r.finish(text(in.selecting(r.count(in, r.predicate(in, where))+" AS audience", r.count(in, True)+" AS total")))
}

// count counts profiles. An attached table may have gained a repeated id since it was last checked.
func (r *renderer) count(in rows, predicate string) string {
	if in.Unique {
		return r.dialect.Count("", predicate)
	}
	return r.dialect.Count(r.id(in), predicate)
}

// IDs renders one page of an audience's ids, ascending, above after if that is not nil.
func IDs(dialect Dialect, source Source, where query.Node, after *query.ID, limit int) (string, error) {
	r := newRenderer(dialect, source)
	in := r.profiles()
	if after != nil {
		in.Require(dialect.After(in.Scope, *after))
	}
	r.restrict(in, where)
	page := in.selecting(r.id(in) + " AS id").OrderBy("1").Limit(uint64(max(limit, 0)))
	if !in.Unique {
		page = page.Distinct()
	}
	return r.finish(text(page))
}

// Members renders an audience's ids in any order, perhaps repeated. A leaf that another table
// answers alone is not joined with the profiles, so its ids may have none.
func Members(dialect Dialect, source Source, where query.Node) (string, error) {
	r := newRenderer(dialect, source)
	leaf := where
	if ids, event, ok := listedEvents(where); ok {
		r.only, leaf = ids, event
	}
	if set, ok := r.members(nil, leaf); ok {
		return r.finish(set.DistinctSQL())
	}
	in := r.profiles()
	r.restrict(in, where)
	return r.finish(text(in.selecting(r.id(in) + " AS id")))
}

// listedEvents recognises an event or sequence leaf that is asked of a list of ids.
func listedEvents(where query.Node) (query.IDs, query.Node, bool) {
	if pair, ok := where.(query.And); ok && len(pair) == 2 {
		for i, child := range pair {
			ids, listed := child.(query.IDs)
			switch leaf := pair[1-i]; leaf.(type) {
			case query.Event, query.Sequence:
				return ids, leaf, listed
			}
		}
	}
	return nil, nil, false
}

// Inspect renders the check that each id has one row. Its one row holds the number of ids, the
// number of those that are repeated, and the least repeated id, which means nothing if there is none.
func Inspect(dialect Dialect, source Source) (string, error) {
	r := newRenderer(dialect, source)
	in := r.profiles()
	id := r.id(in)
	byID := in.selecting(id+" AS id", "count(*) AS copies").GroupBy(id)
	summary := squirrel.Select(dialect.Count("", True), dialect.Count("", "copies > 1"), "min(CASE WHEN copies > 1 THEN id END)")
	return r.finish(text(summary.FromSelect(byID, "ids")))
}

// Ordered renders every profile row in ascending id order: the id, then the caller's columns. It
// serves a warehouse that scans in a form of its own. A repeated id comes as adjacent rows.
func Ordered(dialect Dialect, source Source, columns func(*Scope) []string) (string, error) {
	r := newRenderer(dialect, source)
	in := r.profiles()
	return r.finish(text(in.selecting(append([]string{r.id(in)}, columns(in.Scope)...)...).OrderBy("1")))
}
