package clickhouse_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/bench/dataset"
	"lasso/builder"
	"lasso/storage"
	"lasso/storage/clickhouse/clickhousetest"
	"lasso/storage/storagetest"
)

// BenchmarkWriteAndScan gives the time for each million profiles. Writing includes making them up.
func BenchmarkWriteAndScan(b *testing.B) {
	w, data := clickhousetest.Embedded(b), dataset.Standard(1_000_000, 1)
	write := func(b *testing.B) builder.Table {
		written, err := w.Write(b.Context(), storage.TableSpec{Name: storagetest.TableName(), Kind: data.Kind, IDType: data.IDType, Fields: data.Fields}, data.Stream)
		require.NoError(b, err)
		return written.Table
	}
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			write(b)
		}
	})
	b.Run("scan", func(b *testing.B) {
		reader := w.Reader(builder.Source{Schema: data.Schema(), Profiles: write(b)})
		for b.Loop() {
			require.NoError(b, reader.Scan(b.Context(), func(*storage.Batch) error { return nil }))
		}
	})
}
