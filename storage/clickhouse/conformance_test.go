package clickhouse_test

import (
	"testing"

	"lasso/query"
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

func TestConformanceAttached(t *testing.T) {
	tables := &foreign{warehouse: clickhousetest.Embedded(t)}
	storagetest.Run(t, storagetest.Backend{Open: tables.open, Conditions: 15, Largest: 500, Narrow: true})
}

func TestConformanceAttachedCluster(t *testing.T) {
	cluster := clickhousetest.StartCluster(t)
	tables := &foreign{warehouse: clickhousetest.Open(t, cluster.Servers[0].DSN())}
	for _, server := range cluster.Servers {
		tables.shards = append(tables.shards, server.Open(t))
	}
	data := storagetest.RandomDataset(storagetest.Shape{Seed: 6, Profiles: 200, IDType: query.Integer, Narrow: true})
	storagetest.Compare(t, tables.open(t, data), data, 6, 12)
}
