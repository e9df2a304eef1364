package client_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/api/apitest"
	"lasso/api/client"
)

func TestLiveChanges(t *testing.T) {
	server := apitest.Start(t)
	c, err := client.New(server.URL, server.Key)
	require.NoError(t, err)
	ctx, shop := t.Context(), c.Dataset("shop")
	_, err = shop.Import(ctx, client.Upload{File: strings.NewReader("id,city\n1,SH\n2,SH\n3,SH\n4,SH\n")})
	require.NoError(t, err)

	updates := []client.Update{{ID: "1", Unset: []string{"city"}}, {ID: "2", Delete: true}, {ID: "5", Set: map[string]any{"city": "SH"}}}
	first, err := shop.Update(ctx, updates, "batch-1")
	require.NoError(t, err)
	again, err := shop.Update(ctx, updates, "batch-1")
	require.NoError(t, err)
	assert.Equal(t, 3, first.Accepted)
	assert.Equal(t, first.Version, again.Version)

	_, err = shop.Record(ctx, []client.Event{{ID: "4", Name: "order", Time: time.Now(), Properties: map[string]any{"amount": 5}}}, "")
	require.NoError(t, err)
	erased, err := shop.Erase(ctx, []string{"3"})
	require.NoError(t, err)
	job, err := shop.Compact(ctx)
	require.NoError(t, err)
	assert.Equal(t, "succeeded", job.State)

	page, err := shop.IDs(ctx, client.IDsQuery{Query: client.Query{Where: []byte(`{"term": {"city": "SH"}}`), MinVersion: erased.Version}})
	require.NoError(t, err)
	assert.Equal(t, []string{"4", "5"}, page.IDs)
	assert.Equal(t, []string{"4"}, server.IDs("shop", `{"event": {"name": "order", "sum": {"amount": {"gte": 5}}}}`))

	_, err = shop.Update(ctx, []client.Update{{ID: "x", Delete: true}}, "")
	assert.True(t, client.HasStatus(err, http.StatusBadRequest))
	assert.ErrorContains(t, err, "(at /updates/0/id)")
}
