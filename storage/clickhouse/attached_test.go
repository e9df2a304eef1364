package clickhouse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lasso/builder"
	"lasso/query"
	"lasso/storage"
	"lasso/storage/clickhouse"
	"lasso/storage/clickhouse/clickhousetest"
	"lasso/storage/storagetest"
)

// foreign makes tables as a user's own might be: in every shape, with NULLs, repeated values, stale
// rows and rows of other partitions. They hold exactly the dataset, if they are read correctly.
type foreign struct {
	warehouse *clickhouse.Warehouse
	// shards, if set, are the servers over which the tables spread at random.
	shards []*clickhouse.Warehouse
	turn   int // moves each field to the next shape, and each table to the next way of holding stale rows
}

func (f *foreign) open(t *testing.T, data *storagetest.Dataset) storage.Engine {
	return f.warehouse.Reader(f.source(t, data))
}

func (f *foreign) source(t *testing.T, data *storagetest.Dataset) builder.Source {
	f.turn++
	source := data.Source(func(kind storage.Kind, name string) builder.Table { return f.load(t, data, kind, name) })
	profiles, err := f.warehouse.Inspect(t.Context(), source)
	require.NoError(t, err)
	require.EqualValues(t, len(data.Profiles), profiles)
	return source
}

var foreignTypes = map[query.Type]string{
	query.String: "String", query.Version: "String", query.Integer: "Int64", query.Number: "Float64",
	query.Boolean: "Bool", query.Date: "Date32", query.Timestamp: "DateTime64(6, 'Asia/Kolkata')",
}

func foreignValue(t query.Type, value query.Value) string {
	switch t {
	case query.Timestamp:
		return time.UnixMicro(value.Key*1000 + 999).UTC().Format("'2006-01-02T15:04:05.000000Z'")
	case query.Integer, query.Number, query.Boolean:
		return t.Format(value)
	}
	return builder.ClickHouseString(t.Format(value))
}

// junk is a value that is not an item.
var junk = map[query.Type]string{query.String: "''", query.Version: "'8.x'", query.Number: "nan"}

func foreignColumn(name string, tag query.Tag, turn int) (builder.Column, string) {
	column := builder.Column{Name: name, Native: "Nullable(" + foreignTypes[tag.Type] + ")"}
	if tag.Type.Textual() && turn%2 == 0 {
		column.Native = "LowCardinality(" + column.Native + ")"
	}
	quoted := builder.ClickHouseName(name)
	if !tag.Multi {
		return column, quoted + " " + column.Native
	}
	column.WeightNative = "Nullable(Float64)"
	switch turn % 4 {
	case 0:
		column.Shape, column.Value, column.Weight = builder.Structs, "v", "w"
		return column, fmt.Sprintf("%s Array(Tuple(v %s, w %s))", quoted, column.Native, column.WeightNative)
	case 1:
		column.Shape, column.Weight = builder.Parallel, name+" weights"
		return column, fmt.Sprintf("%s Array(%s), %s Array(%s)", quoted, column.Native, builder.ClickHouseName(column.Weight), column.WeightNative)
	case 2:
		column.Shape, column.Native = builder.Map, foreignTypes[tag.Type]
		return column, fmt.Sprintf("%s Map(%s, %s)", quoted, column.Native, column.WeightNative)
	}
	column.Shape, column.Value, column.Weight = builder.Structs, "value", "weight"
	return column, fmt.Sprintf("%s Nested(value %s, weight %s)", quoted, column.Native, column.WeightNative)
}

func foreignCell(column builder.Column, tag query.Tag, items []query.Item, row int) string {
	missing := "NULL"
	if junk[tag.Type] != "" && (row%2 == 0 || column.Shape == builder.Map) {
		missing = junk[tag.Type]
	}
	if !tag.Multi {
		if len(items) == 0 {
			return missing
		}
		return foreignValue(tag.Type, items[0].Value)
	}
	var values, weights, pairs []string
	pair := "(%s, %s)"
	if column.Shape == builder.Map {
		pair = "%s: %s"
	}
	add := func(value, weight string) {
		values, weights, pairs = append(values, value), append(weights, weight), append(pairs, fmt.Sprintf(pair, value, weight))
	}
	if row%3 == 0 && (missing != "NULL" || column.Shape != builder.Map) {
		add(missing, "1")
	}
	for i, item := range items {
		value, weight := foreignValue(tag.Type, item.Value), foreignValue(query.Number, query.Value{Key: query.NumberKey(item.Weight)})
		if (row+i)%3 == 0 {
			add(value, fmt.Sprint(item.Weight-0.45))
			add(value, "inf")
		}
		if item.Weight == 1 {
			weight = "NULL"
		}
		add(value, weight)
	}
	list := func(elements []string) string { return "[" + strings.Join(elements, ", ") + "]" }
	switch {
	case column.Shape == builder.Map:
		return "{" + strings.Join(pairs, ", ") + "}"
	case column.Value == "v":
		return list(pairs)
	case column.Shape == builder.Parallel && len(weights) > 0 && weights[len(weights)-1] == "NULL":
		weights = weights[:len(weights)-1]
	}
	return list(values) + ", " + list(weights)
}

func (f *foreign) load(t *testing.T, data *storagetest.Dataset, kind storage.Kind, name string) builder.Table {
	fields, idNative := data.Fields(kind, name), "UInt64"
	if data.Schema.ID.Type == query.String {
		idNative = "String"
	}
	table := builder.Table{
		Database: "foreign", Name: storagetest.TableName() + " é`", Columns: map[string]builder.Column{}, Distributed: f.shards != nil,
		ID:     builder.Column{Name: "who", Native: "Nullable(" + idNative + ")"},
		Filter: []builder.Equality{{Column: builder.Column{Name: "day", Native: "Date"}, Value: "2024-03-01", Pinned: f.turn%4 == 1}},
	}
	columns := []string{"day Date", "revision UInt8", "who " + table.ID.Native, "whom " + idNative, "at " + foreignTypes[query.Timestamp]}
	for i, field := range fields.Names() {
		name := fmt.Sprint("c?'", i)
		if own := strings.Fields("id p1 v w item1 leaf1 ms audience from_id"); i < len(own) { // Statements use these names too.
			name = own[i]
		}
		column, definition := foreignColumn(name, fields[field], i+f.turn)
		table.Columns[field], columns = column, append(columns, definition)
	}
	engine := "MergeTree"
	switch {
	case kind == storage.Events:
		table.Time = builder.Column{Name: "at", Native: foreignTypes[query.Timestamp]}
	case kind == storage.Links:
		table.To = builder.Column{Name: "whom", Native: idNative}
	case f.turn%2 == 0 || f.shards != nil:
		table.Latest = "revision"
	default:
		engine, table.Final = "ReplacingMergeTree(revision)", true
	}
	qualified := f.create(t, table.Name, "("+strings.Join(columns, ", ")+") ENGINE = "+engine+" ORDER BY (day, who) SETTINGS allow_nullable_key = 1")

	var rows []string
	require.NoError(t, data.Stream(kind, name)(func(batch *storage.Batch) error {
		for row, profile := range batch.Profiles() {
			id, to, at := idLiteral(profile.ID), idLiteral(profile.ID), query.Value{}
			switch kind {
			case storage.Links:
				to = idLiteral(batch.To.At(row))
			case storage.Events:
				at.Key = batch.Times[row]
			}
			cells := []string{"'2024-03-01'", "2", id, to, foreignValue(query.Timestamp, at)}
			for _, field := range fields.Names() {
				cells = append(cells, foreignCell(table.Columns[field], fields[field], profile.Tags[field], row))
			}
			rows = append(rows, "("+strings.Join(cells, ", ")+")")
		}
		return nil
	}))
	if len(rows) > 0 {
		clickhousetest.Exec(t, f.warehouse, "INSERT INTO "+qualified+" SETTINGS precise_float_parsing = 1, date_time_input_format = 'best_effort' VALUES "+strings.Join(rows, ", "),
			"INSERT INTO "+qualified+" SELECT * REPLACE (day + 1 AS day, 3 AS revision) FROM "+qualified+" LIMIT 20",
			"INSERT INTO "+qualified+" SELECT * REPLACE (NULL AS who) FROM "+qualified+" LIMIT 5")
	}
	if kind == storage.Profiles {
		clickhousetest.Exec(t, f.warehouse, "INSERT INTO "+qualified+" (day, revision, who) SELECT day, 1, who FROM "+qualified+" LIMIT 50")
	}
	return table
}

func (f *foreign) create(t *testing.T, name, definition string) (qualified string) {
	qualified = "foreign." + builder.ClickHouseName(name)
	if f.shards == nil {
		clickhousetest.Exec(t, f.warehouse, "CREATE DATABASE IF NOT EXISTS foreign", "CREATE TABLE "+qualified+definition, "SYSTEM STOP MERGES "+qualified)
		return qualified
	}
	local := storagetest.TableName()
	for _, shard := range f.shards {
		clickhousetest.Exec(t, shard, "CREATE DATABASE IF NOT EXISTS foreign", "CREATE TABLE foreign."+local+definition,
			"CREATE TABLE "+qualified+" AS foreign."+local+" ENGINE = Distributed(sharded, foreign, "+local+", rand())")
	}
	return qualified
}

func idLiteral(id query.ID) string {
	list := builder.ClickHouseIDs(query.IDs{id}, builder.Column{})
	return list[1 : len(list)-1]
}
