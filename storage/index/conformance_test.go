package index

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/query"
	"lasso/storage"
	"lasso/storage/storagetest"
)

func specOf(data *storagetest.Dataset) Spec {
	return Spec{IDType: data.Schema.ID.Type, Fields: data.Schema.Tags, Stamp: "test"}
}

func profilesOf(data *storagetest.Dataset) storage.Stream {
	return data.Sorted().Stream(storage.Profiles, "")
}

func build(t testing.TB, spec Spec, profiles storage.Stream) *Index {
	t.Helper()
	x, err := Build(t.Context(), filepath.Join(t.TempDir(), "index"), spec, profiles)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, x.Close()) })
	return x
}

func resolverOf(x *Index, data *storagetest.Dataset) Resolver {
	oracle := storagetest.NewOracle(data)
	return func(ctx context.Context, leaf query.Node) (*Set, error) {
		return x.Collect(func(yield func(storage.IDs) error) error { return oracle.Members(ctx, leaf, yield) })
	}
}

func usePortableKernels(t testing.TB) {
	kernels = portableKernels
	t.Cleanup(func() { kernels = fastestKernels() })
}

func TestConformance(t *testing.T) {
	storagetest.Run(t, storagetest.Backend{Conditions: 100, Largest: 12_000, Open: func(t *testing.T, data *storagetest.Dataset) storage.Engine {
		x := build(t, specOf(data), profilesOf(data))
		return x.Engine(resolverOf(x, data))
	}})
}

func TestConformanceInMemoryOnPortableKernels(t *testing.T) {
	usePortableKernels(t)
	storagetest.Run(t, storagetest.Backend{Conditions: 50, Largest: 3000, Open: func(t *testing.T, data *storagetest.Dataset) storage.Engine {
		x, err := BuildInMemory(t.Context(), specOf(data), profilesOf(data))
		require.NoError(t, err)
		return x.Engine(resolverOf(x, data))
	}})
}
