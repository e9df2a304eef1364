package builder

import (
	"reflect"
	"strings"

	"github.com/Masterminds/squirrel"

	"lasso/query"
)

// target is the audience at the far end of a join, named in WITH. Each branch of a union refers to
// the name, so nested unions do not double the statement at every level.
type target struct {
	condition query.Node
	name, sql string
}

func (r *renderer) target(condition query.Node) string {
	for _, known := range r.targets {
		if reflect.DeepEqual(known.condition, condition) {
			return known.name
		}
	}
	in := r.profiles()
	r.restrict(in, condition)
	name := r.aliases.next("target")
	for r.source.hasTable(name) { // A name in WITH would hide the table.
		name = r.aliases.next("target")
	}
	r.targets = append(r.targets, target{condition, name, text(in.selecting(r.id(in) + " AS id"))})
	return name
}

func (s Source) hasTable(name string) bool {
	for _, tables := range []map[string]Table{{"": s.Profiles}, s.Events, s.Links} {
		for _, table := range tables {
			if strings.EqualFold(table.Name, name) {
				return true
			}
		}
	}
	return false
}

func (r *renderer) union(branches query.Union) Set {
	var set Set
	for _, join := range branches {
		target := r.target(join.Target)
		links := r.open(Scope{Table: r.table(r.source.Links, "relation", join.Relation)}, "l", r.source.Schema.Relations[join.Relation])
		r.restrict(links, join.Where)
		if len(join.On) == 1 {
			set.Selects = append(set.Selects, r.equiJoin(links, join.On[0], target))
		} else {
			set.Selects = append(set.Selects, r.orJoin(links, target))
		}
	}
	return set
}

// equiJoin selects one end of the links whose other end is in the target.
func (r *renderer) equiJoin(links rows, end query.End, target string) string {
	near, far := links.Table.ID, links.Table.To
	if end == query.To {
		near, far = far, near
	}
	links.Require(r.dialect.Among(links.Scope, far, Set{Selects: []string{"SELECT id FROM " + target}, Required: true}))
	return text(links.selecting(r.dialect.ID(links.Scope, near) + " AS id"))
}

// orJoin joins links to the target on either end, and selects the opposite one.
func (r *renderer) orJoin(links rows, target string) string {
	ends := links.selecting(r.id(links)+" AS from_id", r.dialect.ID(links.Scope, links.Table.To)+" AS to_id")
	pairs := squirrel.Select(when("link.from_id = far.id", "link.to_id", "link.from_id")+" AS id").FromSelect(ends, "link")
	return text(pairs.InnerJoin(target + " far ON link.from_id = far.id OR link.to_id = far.id"))
}

// DistinctSQL selects each id of the set once.
func (s Set) DistinctSQL() string {
	if s.Distinct || len(s.Selects) > 1 {
		return strings.Join(s.Selects, " UNION DISTINCT ")
	}
	return text(squirrel.Select("id").Distinct().From("(" + s.Selects[0] + ") ids"))
}
