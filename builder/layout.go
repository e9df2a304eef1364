package builder

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lasso/query"
)

// Layout makes up clean tables for a schema, so that a dialect can be shown on a dataset that has
// no tables in it.
func Layout(dialect Dialect, dataset string, schema *query.Schema) Source {
	tables := names{}
	lay := func(name string, table Table, fields query.Fields) Table {
		columns := names{table.ID.Name: true, table.To.Name: true, table.Time.Name: true}
		table.Name, table.Managed, table.Columns = tables.claim(name), true, map[string]Column{}
		for _, field := range fields.Names() {
			table.Columns[field] = Column{Name: columns.claim(field)}
		}
		return dialect.Layout(table, schema.ID.Type, fields)
	}
	source := Source{Schema: schema, Events: map[string]Table{}, Links: map[string]Table{}}
	source.Profiles = lay(dataset, Table{ID: Column{Name: "id"}}, schema.Tags)
	for _, name := range slices.Sorted(maps.Keys(schema.Events)) {
		source.Events[name] = lay(dataset+"_"+name, Table{ID: Column{Name: "id"}, Time: Column{Name: "event_time"}}, schema.Events[name])
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Relations)) {
		source.Links[name] = lay(dataset+"_"+name, Table{ID: Column{Name: "from_id"}, To: Column{Name: "to_id"}}, schema.Relations[name])
	}
	return source
}

// names holds the identifiers that are taken.
type names map[string]bool

// maxNameBytes leaves room for a suffix within the 128 characters that Impala allows a table.
const maxNameBytes = 120

// claim makes a new identifier of the form [a-z][a-z0-9_]* from any text.
func (taken names) claim(text string) string {
	var spelt strings.Builder
	for _, letter := range strings.ToLower(text) {
		switch {
		case letter >= 'a' && letter <= 'z' || letter >= '0' && letter <= '9':
			spelt.WriteRune(letter)
		case letter < utf8.RuneSelf:
			spelt.WriteByte('_')
		default:
			fmt.Fprintf(&spelt, "u%04x", letter)
		}
	}
	stem := spelt.String()
	if stem == "" || stem[0] < 'a' {
		stem = "t" + stem
	}
	stem = stem[:min(len(stem), maxNameBytes)]
	name := stem
	for n := 2; taken[name]; n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}
