package builder_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/builder"
	"lasso/query"
)

// The conformance suite shows that the answers are right. This pins the forms that make them fast.
func TestClickHouseReadsPackedColumns(t *testing.T) {
	source := builder.Source{
		Schema: &query.Schema{ID: query.IDSpec{Type: query.Integer}, Tags: query.Fields{
			"city": {Type: query.String}, "year": {Type: query.Integer}, "likes": {Type: query.String, Multi: true},
		}},
		Profiles: builder.Table{Name: "t", Managed: true, Rows: 10, ID: builder.Column{Name: "id", Native: "UInt32"}, Columns: map[string]builder.Column{
			"city": {Name: "c", Native: "UInt8", Packing: &builder.Packing{Filled: 9, Max: 2, Dictionary: []string{"BJ", "SH", "SZ"}}},
			"year": {Name: "y", Native: "UInt16", Packing: &builder.Packing{Filled: 10, Min: 1950, Max: 2010}},
			"likes": {Name: "v", Shape: builder.Parallel, Weight: "w", Native: "UInt8", WeightNative: "UInt8", Packing: &builder.Packing{
				Filled: 9, Max: 2, Dictionary: []string{"auto", "golf", "tea"}, Weights: []float64{0.1, 0.5, 0.9}, Masks: []string{"m"},
			}},
		}},
	}
	for condition, want := range map[string]string{
		`{"term": {"city": "SH"}}`:              "p1.`c` = 1",
		`{"term": {"city": "Oslo"}}`:            "false",
		`{"prefix": {"city": "S"}}`:             "identity(p1.`c` >= 1 AND p1.`c` <= 2)",
		`{"range": {"year": {"gte": 1990}}}`:    "p1.`y` >= 1990",
		`{"terms": {"likes": ["auto", "tea"]}}`: "bitAnd(p1.`m`, 5) != 0",

		`{"term": {"likes": {"value": "golf", "weight": {"gt": 0.1}}}}`: "(bitAnd(p1.`m`, 2) != 0 AND p1.`w`[indexOf(p1.`v`, 1)] >= 1)",
	} {
		where, err := query.Parse(source.Schema, time.Time{}, []byte(condition))
		require.NoError(t, err)
		statement, err := builder.Count(builder.ClickHouse{}, source, where)
		require.NoError(t, err)
		assert.Contains(t, statement, " WHERE "+want, condition)
	}
}

func TestClickHouseQuoting(t *testing.T) {
	assert.Equal(t, `'上\'\\\x3F\x00'`, builder.ClickHouseString("上'\\?\x00"))
	assert.Equal(t, `'\xFF'`, builder.ClickHouseString("\xff"))
	assert.Equal(t, "`a\\`'b`", builder.ClickHouseName("a`'b"))
}
