package clickhousetest

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"lasso/storage/clickhouse/chdb"
)

// portVar makes a program that imports this package run as a server, in its working folder.
const portVar = "LASSO_TEST_CLICKHOUSE_PORT"

// The engine listens behind a relay, on the same port so that it still finds itself in a cluster.
const (
	publicHost = "127.0.0.1"
	engineHost = "127.0.0.2"
)

func init() {
	port := os.Getenv(portVar)
	if port == "" {
		return
	}
	go func() { exit(relay(net.JoinHostPort(publicHost, port), net.JoinHostPort(engineHost, port))) }()
	exit(serve(port))
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve runs until standard input closes, which it does when the parent ends.
func serve(port string) error {
	library, err := chdb.Load(context.Background(), os.Stderr)
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return library.Run("--path="+filepath.Join(dir, "data"), "--config-file="+filepath.Join(dir, "config.xml"),
		"--listen_host="+engineHost, "--tcp_port="+port,
		"--query", "SYSTEM START LISTEN TCP; SELECT count() FROM file('/dev/stdin', LineAsString)")
}

// relay ends each of the engine's connections in good order. Run this way, unlike as a real server,
// it aborts when a peer resets one, as a killed shard or a cancelled client may.
func relay(public, engine string) error {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if probe, err := net.Dial("tcp", engine); err == nil {
			probe.Close()
			break
		}
	}
	listener, err := net.Listen("tcp", public)
	if err != nil {
		return err
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		server, err := net.Dial("tcp", engine)
		if err != nil {
			return err
		}
		// A broken connection just ends its copy.
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.(*net.TCPConn).CloseWrite()
		}()
		go func() {
			_, _ = io.Copy(client, server)
			client.Close()
			_, _ = io.Copy(io.Discard, server)
			server.Close()
		}()
	}
}
