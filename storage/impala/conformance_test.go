package impala_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/storage"
	"lasso/storage/impala"
	"lasso/storage/impala/impalatest"
	"lasso/storage/storagetest"
)

func open(t *testing.T, dsn string) *impala.Warehouse {
	warehouse, err := impala.Open(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, warehouse.Close()) })
	return warehouse
}

func TestConformance(t *testing.T) {
	server := impalatest.Start(t)
	warehouse := open(t, server.DSN)
	storagetest.Run(t, storagetest.Backend{Narrow: true, Largest: 2000, Open: func(t *testing.T, data *storagetest.Dataset) storage.Engine {
		return warehouse.Reader(server.Load(t, data))
	}})
}
