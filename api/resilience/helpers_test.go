package resilience

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lasso/api/apitest"
)

type object = apitest.Object

// people is a file in which every third profile lives in SH.
func people(count int) string {
	var file strings.Builder
	file.WriteString("id,city,score\n")
	for id := range count {
		fmt.Fprintf(&file, "%d,%s,%d\n", id, []string{"SH", "BJ", "GZ"}[id%3], id*7919%100_003)
	}
	return file.String()
}

func load(c apitest.Client) {
	c.Import("people", "", people(300)).OK()
	c.AwaitIndex("people")
}

const inSH = `{"term": {"city": "SH"}}`

func countRequest(engine string, timeoutMS int) string {
	return fmt.Sprintf(`{"where": %s, "engine": %q, "timeout_ms": %d}`, inSH, engine, timeoutMS)
}

func count(c apitest.Client, engine string) apitest.Reply {
	return c.Post("people/count", countRequest(engine, 30_000))
}

func requireCount(c apitest.Client, engine string, want int) {
	c.T.Helper()
	require.EqualValues(c.T, want, count(c, engine).OK()["count"], engine)
}

func moveToSH(c apitest.Client, id int) apitest.Reply {
	return c.Post("people/updates", fmt.Sprintf(`{"updates": [{"id": %d, "set": {"city": "SH"}}]}`, id))
}

func awaitReady(c apitest.Client) {
	c.Eventually("readiness", func() bool { return c.Get("/readyz").Status == 200 })
}

// proxy stands between a server and one of its stores, as a network does.
type proxy struct {
	address string
	frozen  sync.RWMutex // nothing passes while it is locked

	mu    sync.Mutex
	links map[net.Conn]net.Conn
	most  int
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{address: listener.Addr().String(), links: map[net.Conn]net.Conn{}}
	t.Cleanup(func() { listener.Close(); p.cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go p.link(near, target)
		}
	}()
	return p
}

func (p *proxy) link(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.links[near] = far
	p.most = max(p.most, len(p.links))
	p.mu.Unlock()
	go p.pass(near, far)
	p.pass(far, near)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, near)
}

func (p *proxy) pass(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(gated{to, p}, from) // It ends when either side does.
}

type gated struct {
	to    io.Writer
	proxy *proxy
}

func (g gated) Write(data []byte) (int, error) {
	g.proxy.frozen.RLock()
	defer g.proxy.frozen.RUnlock()
	return g.to.Write(data)
}

// freeze holds all traffic until thaw, or the end of the test.
func (p *proxy) freeze(t *testing.T) (thaw func()) {
	p.frozen.Lock()
	thaw = sync.OnceFunc(p.frozen.Unlock)
	t.Cleanup(thaw)
	return thaw
}

// cut closes every connection.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for near, far := range p.links {
		near.Close()
		far.Close()
	}
}

func (p *proxy) mostConnections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.most
}
