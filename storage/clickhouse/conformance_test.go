package clickhouse_test

import (
	"testing"

	"lasso/storage"
	"lasso/storage/clickhouse"
	"lasso/storage/clickhouse/clickhousetest"
	"lasso/storage/storagetest"
)

var (
	_ storage.Warehouse = (*clickhouse.Warehouse)(nil)
	_ storage.Writer    = (*clickhouse.Warehouse)(nil)
)

func managed(warehouse *clickhouse.Warehouse) func(*testing.T, *storagetest.Dataset) storage.Engine {
	return func(t *testing.T, data *storagetest.Dataset) storage.Engine {
		return warehouse.Reader(data.Write(t, warehouse))
	}
}

func TestConformanceEmbedded(t *testing.T) {
	storagetest.Run(t, storagetest.Backend{Open: managed(clickhousetest.Embedded(t))})
}

func TestConformanceServer(t *testing.T) {
	storagetest.Run(t, storagetest.Backend{Open: managed(clickhousetest.StartServer(t).Open(t)), Conditions: 8, Largest: 12_000})
}

func TestConformanceCluster(t *testing.T) {
	storagetest.Run(t, storagetest.Backend{Open: managed(clickhousetest.StartCluster(t).Open(t, "sharded")), Conditions: 8, Largest: 2000})
}
