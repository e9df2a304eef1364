// Package impalatest runs a stand-in for Impala: a HiveServer2 server on a loopback port that
// executes each statement on DuckDB. It shows what the SQL means, not that Impala accepts it.
package impalatest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Server is a running stand-in.
type Server struct {
	DSN string

	mutex    sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

// Start runs an empty stand-in until the test ends. The go command builds it once and caches it.
// That takes a C compiler: without one the test is skipped, except in CI.
func Start(t testing.TB) *Server {
	t.Helper()
	if compiler := strings.Fields(goOutput(t, "env", "CC"))[0]; os.Getenv("CI") != "true" {
		if _, err := exec.LookPath(compiler); err != nil {
			t.Skipf("the stand-in for Impala links DuckDB, which needs a C compiler: %v", err)
		}
	}
	command := exec.Command("go", "run", ".")
	command.Dir = filepath.Join(goOutput(t, "list", "-f", "{{.Dir}}", "lasso/storage/impala/impalatest"), "server")
	command.Env = append(os.Environ(), "CGO_ENABLED=1", "GOWORK=off")
	var complaints bytes.Buffer
	command.Stderr = &complaints
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = input.Close() // The server leaves when its input ends, so it cannot outlive a killed test either.
		if err := command.Wait(); err != nil {
			t.Errorf("the stand-in for Impala failed: %v\n%s", err, &complaints)
		}
	})
	server := &Server{requests: json.NewEncoder(input), replies: json.NewDecoder(output)}
	var address string
	require.NoError(t, server.replies.Decode(&address), "starting the stand-in for Impala")
	server.DSN = "impala://" + address
	return server
}

func goOutput(t testing.TB, arguments ...string) string {
	t.Helper()
	output, err := exec.Command("go", arguments...).Output()
	require.NoError(t, err, "go %v", arguments)
	return strings.TrimSpace(string(output))
}

// Exec runs statements in DuckDB's own SQL, to make or change tables.
func (s *Server) Exec(t testing.TB, statements string) {
	t.Helper()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var failure string
	require.NoError(t, s.requests.Encode(statements))
	require.NoError(t, s.replies.Decode(&failure))
	require.Empty(t, failure)
}
