// Command server stands in for Impala in tests: it speaks HiveServer2 on a loopback port, and runs
// each statement on DuckDB after a mechanical translation. It is a module of its own, so that
// DuckDB stays out of Lasso.
//
// It prints its address as a JSON string. It then runs each JSON string on its standard input as
// DuckDB's own SQL and prints the error, or "", until the input ends.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/beltran/gohive/hiveserver"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	db, err := openEngine(context.Background())
	if err != nil {
		return err
	}
	socket, err := thrift.NewTServerSocket("127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := socket.Listen(); err != nil {
		return err
	}
	const bufferBytes = 1 << 16
	processor := hiveserver.NewTCLIServiceProcessor(&service{db: db})
	server := thrift.NewTSimpleServer4(processor, socket, thrift.NewTBufferedTransportFactory(bufferBytes), thrift.NewTBinaryProtocolFactoryConf(nil))
	go func() { log.Fatal(server.Serve()) }()

	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for reply := socket.Addr().String(); ; {
		var statement string
		if err := out.Encode(reply); err != nil {
			return err
		}
		if err := in.Decode(&statement); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply = ""
		if _, err := db.Exec(statement); err != nil {
			reply = err.Error()
		}
	}
}
