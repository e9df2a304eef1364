package query_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/optimizer"
	"lasso/query"
	"lasso/storage/storagetest"
)

// FuzzCondition checks that any text is refused with an Error, or else has one meaning: as parsed,
// as optimised, and as printed and parsed again.
func FuzzCondition(f *testing.F) {
	var datasets []*storagetest.Dataset
	for i, name := range []string{"conditions", "joins"} {
		data := storagetest.LoadCases(f, name).Dataset(f)
		datasets = append(datasets, data)
		conditions := storagetest.NewConditions(1, data)
		for range 100 {
			text, _ := conditions.Next(f)
			f.Add([]byte(text), uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, which uint8) {
		data := datasets[int(which)%len(datasets)]
		node, err := query.Parse(data.Schema, storagetest.Now, text)
		if err != nil {
			_, named := errors.AsType[*query.Error](err)
			require.True(t, named, "%v", err)
			return
		}
		oracle := storagetest.NewOracle(data)
		want := oracle.Audience(node)
		require.Equal(t, want, oracle.Audience(optimizer.Optimize(data.Schema, node).Root))

		printed, err := json.Marshal(query.Print(data.Schema, node))
		require.NoError(t, err)
		again, err := query.Parse(data.Schema, storagetest.Now, printed)
		if refused, named := errors.AsType[*query.Error](err); named && refused.Code == query.CodeTooLarge {
			return // The printed form may be the longer.
		}
		require.NoError(t, err, "%s", printed)
		require.Equal(t, want, oracle.Audience(again), "%s", printed)
	})
}
