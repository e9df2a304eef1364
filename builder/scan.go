package builder

import "lasso/query"

// Scan names whole rows to read: profiles in ascending id order, or events in any order.
type Scan struct {
	Source Source
	Event  string       // empty for profiles
	IDs    query.IDs    // nil for everyone
	Fields query.Fields // the tags or properties wanted; each has a column
}

// Table is the table that holds the rows.
func (s Scan) Table() Table {
	if s.Event != "" {
		return s.Source.Events[s.Event]
	}
	return s.Source.Profiles
}

// SQL selects the id, an event's time in milliseconds, and then the given columns. The warehouse
// chooses those, as each has its own best way to send a list.
func (s Scan) SQL(dialect Dialect, columns func(*Scope) []string) (string, error) {
	r := newRenderer(dialect, s.Source)
	r.only = s.IDs
	if s.Event != "" {
		in := r.events(s.Event, query.Timestamp.All())
		return r.finish(text(in.selecting(append([]string{r.id(in), dialect.Millis(in.Scope)}, columns(in.Scope)...)...)))
	}
	in := r.profiles()
	in.Require(r.asked(in, in.Table.ID))
	return r.finish(text(in.selecting(append([]string{r.id(in)}, columns(in.Scope)...)...).OrderBy("1")))
}
