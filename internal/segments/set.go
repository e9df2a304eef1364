package segments

import (
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"lasso/internal/catalog"
	"lasso/internal/fault"
	"lasso/optimizer"
	"lasso/query"
)

// Kind is how a segment names its members.
type Kind string

// The kinds.
const (
	Rule Kind = "rule"
	List Kind = "list"
)

// Edit is a segment as one change left it.
type Edit struct {
	Kind        Kind            `json:"kind"`
	Where       json.RawMessage `json:"where,omitempty"`
	Description string          `json:"description"`
	Suppression bool            `json:"suppression"`
	// Revision counts the segment's edits. Version is the dataset's just after this one.
	Revision  int64     `json:"revision"`
	Version   int64     `json:"version"`
	UpdatedAt time.Time `json:"updated_at"`
}

// PastEdit is an entry of a segment's history.
type PastEdit struct {
	Edit
	// Change is "save", or the mode of an upload.
	Change  string `json:"change"`
	Members *int   `json:"members,omitempty"` // of a list, at that time
}

type storedEdit struct {
	PastEdit
	Reads query.Reads `json:"reads"`
}

// segment is an edit that is ready for use. It never changes once it is in a Set.
type segment struct {
	storedEdit
	where   *query.JSON
	members query.IDs
}

// Set is the segments of one definition.
type Set struct {
	definition  *catalog.Definition
	saved       map[string]*segment
	names       []string
	suppression []string
	parsed      *query.Segments
	plain       atomic.Pointer[plainRules]
}

func newSet(definition *catalog.Definition, saved map[string]*segment) *Set {
	s, parts := &Set{definition: definition, saved: saved, names: slices.Sorted(maps.Keys(saved))}, map[string]query.Segment{}
	for _, name := range s.names {
		one := saved[name]
		parts[name] = query.Segment{Where: one.where, Members: one.members, Types: one.Reads.Types}
		if one.Suppression {
			s.suppression = append(s.suppression, name)
		}
	}
	s.parsed = query.NewSegments(parts)
	return s
}

// with returns the set as it would be with one segment replaced.
func (s *Set) with(name string, changed *segment) *Set {
	saved := maps.Clone(s.saved)
	saved[name] = changed
	return newSet(s.definition, saved)
}

// Parser returns a parser that knows the segments.
func (s *Set) Parser(now time.Time) *query.Parser {
	return query.NewParser(s.definition.Schema, now).WithSegments(s.parsed)
}

// Suppresses reports whether any segment is one of suppression.
func (s *Set) Suppresses() bool { return len(s.suppression) > 0 }

// Suppressed returns the condition of being in a suppression segment.
func (s *Set) Suppressed(now time.Time) (query.Node, error) {
	node, err := s.suppressed(now)
	if err != nil {
		return nil, fault.New(fault.Conflict, "broken_suppression", "nobody can be listed, as it cannot be told who is suppressed: %s", fault.Of(err).Detail)
	}
	return optimizer.Optimize(s.definition.Schema, node).Root, nil
}

// suppressed reads the suppression segments as one condition, so that the limits hold for them together.
func (s *Set) suppressed(now time.Time) (query.Node, error) {
	parser, all := s.Parser(now), query.Or{query.Const(false)}
	for _, name := range s.suppression {
		leaf, err := query.DecodeJSON([]byte(`{"segment":"` + name + `"}`))
		if err != nil {
			return nil, err
		}
		node, err := parser.Condition(leaf)
		if err != nil {
			return nil, err
		}
		all = append(all, node)
	}
	return all, nil
}

// guarding holds the suppression segments, and the segments that they use at any depth.
func (s *Set) guarding() map[string]bool {
	seen := map[string]bool{}
	for queue := slices.Clone(s.suppression); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !seen[name] {
			seen[name], queue = true, append(queue, s.saved[name].Reads.Segments...)
		}
	}
	return seen
}

// guarded lists the tags that suppression segments use at any depth.
func (s *Set) guarded() []string {
	var tags []string
	for name := range s.guarding() {
		tags = append(tags, s.saved[name].Reads.Tags...)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// dependants lists, for each segment, those that name it.
func (s *Set) dependants() map[string][]string {
	all := map[string][]string{}
	for _, name := range s.names {
		for _, used := range s.saved[name].Reads.Segments {
			all[used] = append(all[used], name)
		}
	}
	return all
}
