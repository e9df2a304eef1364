package resilience

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lasso/api/apitest"
	"lasso/storage/clickhouse"
	"lasso/storage/clickhouse/clickhousetest"
)

// stall puts a view that never ends in place of the dataset's table.
func stall(t *testing.T, warehouse *clickhouse.Warehouse) (mend func()) {
	table := clickhousetest.Text(t, warehouse, "SELECT name FROM system.tables WHERE database = currentDatabase()")
	clickhousetest.Exec(t, warehouse, "RENAME TABLE `"+table+"` TO kept",
		"CREATE VIEW `"+table+"` AS SELECT * FROM kept WHERE id IN (SELECT number FROM system.numbers WHERE sleep(0.05) + number % 2 = 2)")
	return func() { clickhousetest.Exec(t, warehouse, "DROP VIEW `"+table+"`", "RENAME TABLE kept TO `"+table+"`") }
}

func awaitStatements(s *apitest.Server, warehouse *clickhouse.Warehouse, want string) {
	s.Eventually(want+" statements in ClickHouse", func() bool {
		return clickhousetest.Text(s.T, warehouse, "SELECT count() FROM system.processes WHERE current_database = currentDatabase() AND query NOT LIKE '%processes%'") == want
	})
}

// askUntilLeaving sends a count that the warehouse will not answer.
func askUntilLeaving(s *apitest.Server) (leave func()) {
	ctx, cancel := context.WithCancel(s.T.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/v1/datasets/people/count", strings.NewReader(countRequest("sql", 600_000)))
	require.NoError(s.T, err)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}()
	return cancel
}

func awaitLoad(s *apitest.Server, running, queued float64) {
	s.Eventually("the pool's load", func() bool {
		load := s.Get("/v1/status").OK()["pools"].(object)["warehouse"].(object)
		return load["running"] == running && load["queued"] == queued
	})
}

func TestThePoolBoundsAndCancelsWork(t *testing.T) {
	for name, dsn := range map[string]string{"embedded": "", "server": clickhousetest.StartServer(t).DSN()} {
		t.Run(name, func(t *testing.T) {
			s := apitest.Start(t, func(s *apitest.Setup) { s.Warehouse, s.Workers, s.Queue = dsn, 1, 1 })
			load(s.Client)
			warehouse := s.Setup.Embedded
			if dsn != "" {
				warehouse = clickhousetest.Open(t, dsn)
			}
			mend := stall(t, warehouse)
			s.Post("people/count", countRequest("sql", 200)).Refused(504, "deadline_exceeded")
			awaitStatements(s, warehouse, "0")

			leaveRunning := askUntilLeaving(s)
			awaitStatements(s, warehouse, "1")
			s.Post("people/count", countRequest("sql", 50)).Refused(504, "deadline_exceeded") // in the queue
			leaveQueued := askUntilLeaving(s)
			awaitLoad(s, 1, 1)
			refused := count(s.Client, "sql")
			refused.Refused(429, "queue_full")
			assert.Equal(t, "1", refused.Header.Get("Retry-After"))
			requireCount(s.Client, "index", 100)

			leaveQueued()
			awaitLoad(s, 1, 0)
			leaveRunning()
			awaitStatements(s, warehouse, "0")
			awaitLoad(s, 0, 0)
			mend()
			requireCount(s.Client, "sql", 100)
		})
	}
}

func TestOverloadGivesRightAnswersOr429(t *testing.T) {
	const connections = 3
	network := startProxy(t, clickhousetest.StartServer(t).Address())
	s := apitest.Start(t, func(s *apitest.Setup) {
		s.Warehouse, s.Workers, s.Queue = "clickhouse://"+network.address+"/lasso?max_open_conns=3", 8, 12
	})
	load(s.Client)
	thaw, replies := network.freeze(t), make(chan apitest.Reply, 100)
	var clients sync.WaitGroup
	for range cap(replies) {
		clients.Go(func() {
			reply, err := s.Try(http.MethodPost, "people/count", countRequest("sql", 60_000))
			assert.NoError(t, err)
			replies <- reply
		})
	}
	for range 80 { // They come while the warehouse still hangs.
		(<-replies).Refused(429, "queue_full")
	}
	assert.LessOrEqual(t, network.mostConnections(), connections)
	thaw()
	clients.Wait()
	for range 20 {
		assert.EqualValues(t, 100, (<-replies).OK()["count"])
	}
	// The driver frees a connection's place just before it pools it, so each may overlap its successor.
	assert.LessOrEqual(t, network.mostConnections(), 2*connections)
}
