package impala

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"lasso/builder"
	"lasso/query"
	"lasso/storage"
)

func TestDescribeColumn(t *testing.T) {
	type column = builder.Column
	for spelt, want := range map[string]storage.DescribedColumn{
		"varchar(20)":           {Column: column{Native: "VARCHAR(20)"}, Type: query.String},
		"decimal(9,2)":          {Column: column{Native: "DECIMAL(9,2)"}, Type: query.Number},
		"decimal(20,0)":         {Column: column{Native: "DECIMAL(20,0)"}, Type: query.Integer},
		"binary":                {Column: column{Native: "BINARY"}},
		"struct<\n  a:int\n>":   {Column: column{Native: "STRUCT<A:INT>"}},
		"array<date>":           {Column: column{Shape: builder.Array, Native: "DATE"}, Type: query.Date},
		"array<array<int>>":     {Column: column{Shape: builder.Array, Native: "ARRAY<INT>"}},
		"map<string,string>":    {Column: column{Shape: builder.Map, Native: "STRING", WeightNative: "STRING"}},
		"map<int,decimal(3,2)>": {Column: column{Shape: builder.Map, Native: "INT", WeightNative: "DECIMAL(3,2)"}, Type: query.Integer},
		"array<struct<\n  weight:int,\n  value:double\n>>": {
			Column: column{Shape: builder.Structs, Value: "value", Native: "DOUBLE", Weight: "weight", WeightNative: "INT"}, Type: query.Number,
			Fields: []storage.StructField{{Name: "weight", Native: "INT", Type: query.Integer}, {Name: "value", Native: "DOUBLE", Type: query.Number}},
		},
		"array<struct<\n  more:map<int,int>,\n  name:string COMMENT 'a, b > c',\n  score:decimal(3,2)\n>>": {
			Column: column{Shape: builder.Structs, Value: "name", Native: "STRING", Weight: "score", WeightNative: "DECIMAL(3,2)"}, Type: query.String,
			Fields: []storage.StructField{
				{Name: "more", Native: "MAP<INT,INT>"}, {Name: "name", Native: "STRING", Type: query.String}, {Name: "score", Native: "DECIMAL(3,2)", Type: query.Number},
			},
		},
	} {
		assert.Equal(t, want, describeColumn("", spelt), spelt)
	}
}

func TestADamagedListIsAnError(t *testing.T) {
	for _, list := range []string{"golf", "9:golf", "0:", "-1:a", "1:1heavy", "1:x", "1:1;;"} {
		_, err := appendItems(nil, list, query.Integer)
		assert.ErrorIs(t, err, errBadList, list)
	}
}
