// Package chdb runs ClickHouse inside the process: it finds the chDB shared library and binds the
// few C functions that Lasso needs, without cgo.
package chdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Library is the loaded engine. A process has one.
type Library struct {
	setSignalHandlers func(enabled int32)
	sigaction         func(signal int32, set, old *signalAction) int32

	connect     func(argc int32, argv **byte) *uintptr
	closeConn   func(conn *uintptr)
	commandLine func(argc int32, argv **byte) uintptr
	query       statementFunc

	resultError   func(result uintptr) string
	resultBuffer  func(result uintptr) *byte
	resultLength  func(result uintptr) int
	destroyResult func(result uintptr)

	streamQuery  statementFunc
	streamFetch  func(conn, stream uintptr) uintptr
	streamCancel func(conn, stream uintptr)

	insertBegin   statementFunc
	insertAppend  func(stream uintptr, data *byte, length int) int32
	insertDone    func(stream uintptr) uintptr
	insertError   func(stream uintptr) string
	insertDestroy func(stream uintptr)

	mu          sync.Mutex // guards what follows, and the signal handlers
	dir         string     // the engine has one data folder while any connection is open
	connections int
}

type statementFunc func(conn uintptr, sql string, sqlLength int, format string, formatLength int) uintptr

var process struct {
	sync.Mutex
	library *Library
}

// Load finds the library as Find does, and loads it once.
func Load(ctx context.Context, progress io.Writer) (*Library, error) {
	process.Lock()
	defer process.Unlock()
	if process.library != nil {
		return process.library, nil
	}
	path, err := Find(ctx, progress)
	if err != nil {
		return nil, err
	}
	library := &Library{}
	if err := library.bind(path); err != nil {
		return nil, fmt.Errorf("load %s as chDB %s: %w", path, version, err)
	}
	library.keepingSignals(func() { library.setSignalHandlers(0) })
	process.library = library
	return library, nil
}

func (l *Library) bind(path string) error {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return err
	}
	for name, function := range map[string]any{
		"sigaction":                        &l.sigaction, // found in the C library, on which chDB depends
		"chdb_set_signal_handlers_enabled": &l.setSignalHandlers,
		"chdb_connect":                     &l.connect,
		"chdb_close_conn":                  &l.closeConn,
		"chdb_query_cmdline":               &l.commandLine,
		"chdb_query_n":                     &l.query,
		"chdb_result_error":                &l.resultError,
		"chdb_result_buffer":               &l.resultBuffer,
		"chdb_result_length":               &l.resultLength,
		"chdb_destroy_query_result":        &l.destroyResult,
		"chdb_stream_query_n":              &l.streamQuery,
		"chdb_stream_fetch_result":         &l.streamFetch,
		"chdb_stream_cancel_query":         &l.streamCancel,
		"chdb_stream_insert_n":             &l.insertBegin,
		"chdb_stream_append":               &l.insertAppend,
		"chdb_stream_done":                 &l.insertDone,
		"chdb_stream_insert_error":         &l.insertError,
		"chdb_destroy_insert_stream":       &l.insertDestroy,
	} {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return err
		}
		purego.RegisterFunc(function, address)
	}
	return nil
}

// signalAction is room for a struct sigaction of any platform.
type signalAction [32]uint64

// keepingSignals undoes what a call does to the signal handlers. The engine resets some to the
// default, which would turn a nil dereference in Go into a crash.
func (l *Library) keepingSignals(call func()) {
	var saved [32]signalAction
	for signal := range saved {
		l.sigaction(int32(signal), nil, &saved[signal])
	}
	call()
	for signal := range saved {
		l.sigaction(int32(signal), &saved[signal], nil)
	}
}

// Run runs `clickhouse local` with the arguments, to its end. It needs the process to itself.
func (l *Library) Run(arguments ...string) error {
	var result uintptr
	withArgv(arguments, func(argc int32, argv **byte) { result = l.commandLine(argc, argv) })
	return l.consume(result, nil)
}

func withArgv(arguments []string, call func(argc int32, argv **byte)) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var argv []*byte
	for _, argument := range append([]string{"clickhouse"}, arguments...) {
		text := append([]byte(argument), 0)
		pinner.Pin(&text[0])
		argv = append(argv, &text[0])
	}
	call(int32(len(argv)), &append(argv, nil)[0])
}

// consume hands a result's bytes, if it has any, to yield, and frees it.
func (l *Library) consume(result uintptr, yield func([]byte) error) error {
	if result == 0 {
		return errors.New("the embedded engine gave no result")
	}
	defer l.destroyResult(result)
	if message := l.resultError(result); message != "" {
		return errors.New(message)
	}
	if length := l.resultLength(result); length > 0 && yield != nil {
		return yield(unsafe.Slice(l.resultBuffer(result), length))
	}
	return nil
}
