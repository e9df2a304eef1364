package clickhouse

import "context"

// starting is a transport that is being opened. Statements wait for it, and fail if it did.
type starting struct {
	done  chan struct{}
	inner transport
	err   error
}

func startTransport(open func() (transport, error)) *starting {
	s := &starting{done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.inner, s.err = open()
	}()
	return s
}

func (s *starting) wait(ctx context.Context) error {
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *starting) exec(ctx context.Context, statement string) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	return s.inner.exec(ctx, statement)
}

func (s *starting) query(ctx context.Context, statement string, yield func([]byte) error) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	return s.inner.query(ctx, statement, yield)
}

func (s *starting) insert(ctx context.Context, table string, produce func(send func([]byte) error) error) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	return s.inner.insert(ctx, table, produce)
}

func (s *starting) close() error {
	if <-s.done; s.inner == nil {
		return nil
	}
	return s.inner.close()
}
