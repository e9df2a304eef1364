package jobs

import (
	"context"
	"sync"
)

// lines keeps the jobs of one dataset and kind in the order in which they came, so that an older
// file never overwrites a newer one. A job that waits for its turn holds no worker.
type lines struct {
	mu   sync.Mutex
	last map[string]chan struct{}
}

// join takes the next place in a line. The caller waits for its turn, and must leave in any case.
func (l *lines) join(name string) (wait func(context.Context) error, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last = map[string]chan struct{}{}
	}
	ahead, own := l.last[name], make(chan struct{})
	if l.last[name] = own; ahead == nil {
		ahead = make(chan struct{})
		close(ahead)
	}
	wait = func(ctx context.Context) error {
		select {
		case <-ahead:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return wait, func() {
		go func() {
			<-ahead // One that was cancelled must not let the next overtake the one ahead.
			l.mu.Lock()
			defer l.mu.Unlock()
			if close(own); l.last[name] == own {
				delete(l.last, name)
			}
		}()
	}
}
