package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The command line's tests run this package against a real server. These stage what a real one does
// only by accident.

func staged(t *testing.T, handler http.HandlerFunc) Dataset {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(server.URL+"/", "")
	require.NoError(t, err)
	return c.Dataset("shop")
}

var everyone = Query{Where: []byte(`{"match_all": {}}`)}

func TestAnswersOfAGatewayAreErrors(t *testing.T) {
	for _, status := range []int{http.StatusBadGateway, http.StatusFound} {
		_, err := staged(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			http.Error(w, "<html>", status)
		}).Count(t.Context(), everyone)
		assert.True(t, HasStatus(err, status), err)
		assert.ErrorContains(t, err, http.StatusText(status))
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	c, err := New("http://user:secret@"+server.Listener.Addr().String(), "")
	require.NoError(t, err)
	err = c.Ping(t.Context())
	require.ErrorIs(t, err, ErrUnreachable)
	assert.NotContains(t, err.Error(), "secret")

	_, err = New("ftp://user:secret@127.0.0.1", "")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "secret")
}

func TestLocal(t *testing.T) {
	for address, want := range map[string]bool{"localhost:1": true, "http://[::1]:1": true, "127.0.0.1": true, "localhost.invalid": false, "127.0.0.1@lasso.invalid": false} {
		c, err := New(address, "")
		require.NoError(t, err)
		assert.Equal(t, want, c.Local(), address)
	}
}

func TestBrokenListOfIDsIsAnError(t *testing.T) {
	err := staged(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "1\n2\n")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}).AllIDs(t.Context(), IDsQuery{Query: everyone}, io.Discard)
	assert.ErrorContains(t, err, "broke off")
}

func TestImportCancelledAfterItsLastByteFindsItsJob(t *testing.T) {
	for ending, want := range map[string]error{"cancelled": ErrCancelled, "succeeded": nil} {
		for _, size := range []int64{0, 5} {
			ctx, interrupt := context.WithCancel(t.Context())
			var asked atomic.Bool
			_, err := staged(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				interrupt()
				state := "running"
				if r.Method == http.MethodDelete {
					asked.Store(true)
				} else if asked.Load() {
					state = ending
				}
				_, _ = io.WriteString(w, `{"id": "j", "state": "`+state+`"}`)
			}).Import(ctx, Upload{File: strings.NewReader("id\n1\n"), Size: size})
			assert.Equal(t, want, err)
			assert.True(t, asked.Load())
		}
	}
}

func TestImportOutlastsABriefOutage(t *testing.T) {
	var requests atomic.Int32
	job, err := staged(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			_, _ = io.WriteString(w, `{"id": "j", "state": "queued"}`)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, `{"id": "j", "state": "succeeded"}`)
		}
	}).Import(t.Context(), Upload{File: strings.NewReader("id\n1\n")})
	require.NoError(t, err)
	assert.Equal(t, "succeeded", job.State)
}

func TestFileThatBreaksOffNeverArrivesWhole(t *testing.T) {
	for want, upload := range map[string]Upload{
		"bad sector": {File: io.MultiReader(strings.NewReader("id\n1\n"), iotest.ErrReader(errors.New("bad sector")))},
		"shrank":     {File: strings.NewReader("id\n1\n"), Size: 100},
	} {
		_, err := staged(t, func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.Copy(io.Discard, r.Body)
			assert.Error(t, err)
		}).Import(t.Context(), upload)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, ErrUnknownOutcome)
	}
}

func TestImportThatLosesTheServerSaysSo(t *testing.T) {
	_, err := staged(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	}).Import(t.Context(), Upload{File: strings.NewReader("id\n1\n")})
	assert.ErrorIs(t, err, ErrUnknownOutcome)
}
