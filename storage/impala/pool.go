package impala

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	hs2 "github.com/beltran/gohive/hiveserver"
)

// session is a HiveServer2 session on a connection of its own.
type session struct {
	*connection
	handle *hs2.TSessionHandle
}

// pool lends sessions, up to a limit.
type pool struct {
	config config
	// patience bounds connecting, and the calls that end a statement or a session.
	patience time.Duration
	places   chan struct{} // holds a token for each session that is lent
	idle     chan *session
	closed   context.Context
	stop     context.CancelFunc
	drain    sync.Once
}

var errClosed = errors.New("the Impala warehouse is closed")

func newPool(c config) *pool {
	p := &pool{config: c, patience: 10 * time.Second, places: make(chan struct{}, c.sessions), idle: make(chan *session, c.sessions)}
	p.closed, p.stop = context.WithCancel(context.Background())
	return p
}

// use lends a session to work, which runs apart from the caller: a call cannot be interrupted, yet
// the caller must be free to leave when its context ends. The channel gets work's one result.
func (p *pool) use(ctx context.Context, work func(context.Context, *session) error) <-chan error {
	result := make(chan error, 1)
	select {
	case p.places <- struct{}{}:
		go func() {
			err := p.lend(ctx, work)
			<-p.places
			result <- err
		}()
	case <-ctx.Done():
		result <- ctx.Err()
	case <-p.closed.Done():
		result <- errClosed
	}
	return result
}

func (p *pool) lend(ctx context.Context, work func(context.Context, *session) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.closed, func() { cancel(errClosed) })()
	s, err := p.take(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	s.limit(time.Time{})
	hurried := make(chan struct{})
	unhurried := context.AfterFunc(ctx, func() {
		s.limit(time.Now().Add(p.patience))
		close(hurried)
	})
	err = work(ctx, s)
	if !unhurried() {
		<-hurried
	}
	if s.broken {
		p.abandon(s)
	} else {
		p.idle <- s
	}
	return err
}

// take finds an idle session that still answers, or opens one. Networks cut idle connections, and
// Impala expires idle sessions.
func (p *pool) take(ctx context.Context) (*session, error) {
	for ctx.Err() == nil && p.closed.Err() == nil {
		select {
		case s := <-p.idle:
			s.limit(time.Now().Add(p.patience))
			_, err := call(s.connection, s.client.GetInfo, &hs2.TGetInfoReq{SessionHandle: s.handle, InfoType: hs2.TGetInfoType_CLI_SERVER_NAME})
			if err == nil {
				return s, nil
			}
			p.end(s)
		default:
			return p.open(ctx)
		}
	}
	return nil, errClosed
}

// sessionOptions make room for the largest condition that Lasso takes, and keep a fetch short, so
// that a cancellation is soon passed on.
var sessionOptions = map[string]string{
	"STATEMENT_EXPRESSION_LIMIT": "20000000",
	"MAX_STATEMENT_LENGTH_BYTES": "268435456",
	"FETCH_ROWS_TIMEOUT_MS":      "250",
}

// protocol is the first version that sends results by column, and the last that Impala speaks.
const protocol = hs2.TProtocolVersion_HIVE_CLI_SERVICE_PROTOCOL_V6

func (p *pool) open(ctx context.Context) (*session, error) {
	conn, err := dial(ctx, p.config, time.Now().Add(p.patience))
	if err != nil {
		return nil, err
	}
	request := &hs2.TOpenSessionReq{ClientProtocol: protocol, Username: &p.config.user, Configuration: map[string]string{"use:database": p.config.database}}
	maps.Copy(request.Configuration, sessionOptions)
	maps.Copy(request.Configuration, exactOptions)
	opened, err := call(conn, conn.client.OpenSession, request)
	if err == nil && (opened.SessionHandle == nil || opened.ServerProtocolVersion < protocol) {
		err = errors.New("the server does not speak version 6 of HiveServer2")
	}
	if err != nil {
		conn.close()
		return nil, fmt.Errorf("opening a session on %s: %w", p.config.address, err)
	}
	return &session{conn, opened.SessionHandle}, nil
}

// end closes a session. If that fails, Impala will expire it.
func (p *pool) end(s *session) {
	s.limit(time.Now().Add(p.patience))
	_, _ = call(s.connection, s.client.CloseSession, &hs2.TCloseSessionReq{SessionHandle: s.handle})
	s.close()
}

// abandon ends a session whose connection broke in mid-statement, over a new one. Left alone, Impala
// would keep the session and run its statement for many minutes.
func (p *pool) abandon(s *session) {
	s.close()
	if conn, err := dial(context.Background(), p.config, time.Now().Add(p.patience)); err == nil {
		p.end(&session{conn, s.handle})
	}
}

// close stops the running statements, waits for them, and ends every session.
func (p *pool) close() {
	p.stop()
	p.drain.Do(func() {
		for range cap(p.places) {
			p.places <- struct{}{}
		}
		var ending sync.WaitGroup
		for range len(p.idle) {
			s := <-p.idle
			ending.Go(func() { p.end(s) })
		}
		ending.Wait()
	})
}
