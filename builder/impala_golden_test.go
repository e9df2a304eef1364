package builder_test

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/builder"
	"lasso/optimizer"
	"lasso/query"
	"lasso/storage/storagetest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var shop = &query.Schema{
	ID: query.IDSpec{Type: query.Integer}, TimeZone: "Asia/Shanghai",
	Tags: query.Fields{
		"age": {Type: query.Integer}, "城市": {Type: query.String}, "spend": {Type: query.Number}, "member": {Type: query.Boolean},
		"joined": {Type: query.Date}, "last seen": {Type: query.Timestamp}, "app": {Type: query.Version},
		"interest": {Type: query.String, Multi: true}, "sizes": {Type: query.Integer, Multi: true},
		"stores": {Type: query.String, Multi: true}, "visits": {Type: query.Date, Multi: true},
	},
	Events:    map[string]query.Fields{"view": {}, "purchase": {"amount": {Type: query.Number}}},
	Relations: map[string]query.Fields{"similar": {"score": {Type: query.Number}}},
}

func parse(t testing.TB, condition string) query.Node {
	node, err := query.Parse(shop, storagetest.Now, []byte(condition))
	require.NoError(t, err)
	return node
}

const related = `{"related": {"relation": "similar", "to": {"term": {"member": true}}, "where": {"range": {"score": {"gt": 0.5}}}}}`

var goldenConditions = map[string]string{
	"plain tags": `{"and": [{"range": {"age": {"gt": 17, "lte": 30}}}, {"not": {"term": {"member": true}}}, {"range": {"spend": {"gte": 0.1}}}]}`,
	"text":       `{"or": [{"terms": {"城市": ["it's", "a\\b", "?", "\u00007"]}}, {"prefix": {"城市": "100%"}}, {"contains": {"城市": "_"}}]}`,
	"times":      `{"and": [{"range": {"joined": {"gte": "2024-01-31"}}}, {"range": {"last seen": {"gte": "now-12h", "lte": "today"}}}]}`,
	"version":    `{"range": {"app": {"gte": "8.10"}}}`,
	"lists": `{"or": [{"term": {"interest": {"value": "golf", "weight": {"gte": 0.5}}}}, {"not": {"under": {"interest": "auto"}}},
		{"range": {"sizes": {"gte": 4, "weight": {"lt": 1}}}}, {"exists": {"field": "stores"}}, {"term": {"visits": "today"}}]}`,
	"ids and bucket":   `{"or": [{"ids": {"values": [1, 2, "18446744073709551615"]}}, {"bucket": {"salt": "spring", "lt": 1000}}]}`,
	"event":            `{"event": {"name": "purchase", "time": {"gte": "now-30d"}, "count": {"gte": 2}, "sum": {"amount": {"gt": 100}}}}`,
	"no event":         `{"event": {"name": "purchase", "count": {"lte": 0}}}`,
	"sequence":         `{"sequence": {"steps": [{"name": "view"}, {"name": "purchase", "where": {"exists": {"field": "amount"}}}, {"name": "view"}], "within": "7d"}}`,
	"related":          related,
	"related under or": `{"or": [{"term": {"age": 30}}, {"not": ` + related + `}]}`,
}

func TestImpalaGoldenSQL(t *testing.T) {
	d := builder.Impala{}
	for name, source := range map[string]builder.Source{"notional": builder.Layout(d, "people", shop), "attached": attached(builder.Layout(d, "people", shop))} {
		var got strings.Builder
		write := func(title, sql string) { got.WriteString("-- " + title + "\n" + sql + ";\n\n") }
		count := func(title string, where query.Node) {
			sql, err := builder.Count(d, source, where)
			require.NoError(t, err)
			write(title, sql)
		}
		for _, title := range slices.Sorted(maps.Keys(goldenConditions)) {
			count(title, optimizer.Optimize(shop, parse(t, goldenConditions[title])).Root)
		}
		count("related, not optimised", parse(t, related))
		all := query.Integer.All()
		spread := builder.Spread{Dialect: d, Source: source, Tag: "sizes", Where: parse(t, `{"event": {"name": "view"}}`), Baseline: query.Const(true)}
		for _, sql := range statements(t, spread, []query.Range{query.KeyRange(all.Lo.Key, 3), query.KeyRange(4, 7), query.KeyRange(8, all.Hi.Key)}) {
			write("those who viewed, and their sizes", sql)
		}

		path := filepath.Join("testdata", "impala_"+name+".sql")
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(got.String()), 0o644))
		}
		want, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(want), got.String(), "run go test ./builder -update, and read the difference")
	}
}
