package clickhouse

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	driver "github.com/ClickHouse/clickhouse-go/v2"
)

// dialer connects as the driver does, but gives up when the context ends. The driver's own dialling
// and greeting ignore it, so a server that hangs would hold a query far past its deadline.
func dialer(options driver.Options) func(context.Context, string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: options.DialTimeout}
	return func(acquiring context.Context, address string) (net.Conn, error) {
		// The driver's one timeout for all addresses must not cut the next address short.
		ctx, cancel := context.WithCancel(context.WithoutCancel(acquiring))
		context.AfterFunc(acquiring, func() {
			if !errors.Is(context.Cause(acquiring), driver.ErrAcquireConnTimeout) {
				cancel()
			}
		})
		if options.TLS != nil {
			return (&tls.Dialer{NetDialer: plain, Config: options.TLS}).DialContext(ctx, "tcp", address)
		}
		conn, err := plain.DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return ungreeted{conn.(*net.TCPConn), context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
	}
}

// ungreeted is a connection that its dialling context closes until the server has said something.
// It stays a TCPConn in all else, as the driver looks at the socket to find one that was cut.
type ungreeted struct {
	*net.TCPConn
	release func() bool
}

func (c ungreeted) Read(into []byte) (int, error) {
	defer c.release()
	return c.TCPConn.Read(into)
}
