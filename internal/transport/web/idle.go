package web

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// MaxIdleMemory limits the memory of one port's idle connections. A connection is idle unless a handler is serving it,
// so this includes connections that are still sending headers. Past the limit the oldest is closed, so that a flood of
// connections cannot keep a new client out.
const MaxIdleMemory = 128 << 20

const (
	// These estimate the memory of an idle connection, without and with TLS.
	plainConnMemory, tlsConnMemory = 20 << 10, 48 << 10
	// headerMemoryPerByte is the worst case, which headers with many short fields reach.
	headerMemoryPerByte = 16
)

// idleListener counts the memory of its idle connections.
type idleListener struct {
	net.Listener
	limit, connMemory int

	mu     sync.Mutex
	memory int
	idle   list.List // of *conn, oldest first
}

type conn struct {
	net.Conn
	listener    *idleListener
	writes      pace
	hasDeadline atomic.Bool

	// The listener's lock guards these. HTTP/2 has several requests on a connection at once.
	requests, headerBytes int
	closed                bool
	// element is the connection's entry in the idle list, or nil if it is not idle.
	element *list.Element
}

func (l *idleListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, listener: l, writes: pace{maxLag: MaxWriteLag, setDeadline: accepted.SetWriteDeadline}}
	c.update(func() {})
	return c, nil
}

func (c *conn) memory() int {
	if c.element == nil {
		return 0
	}
	return c.listener.connMemory + headerMemoryPerByte*min(c.headerBytes, maxHeaderBytes)
}

// update makes a change to the connection, and closes the oldest idle ones if there are then too many.
func (c *conn) update(change func()) {
	l := c.listener
	var evicted []*conn
	l.mu.Lock()
	c.recount(change)
	for l.memory > l.limit {
		oldest, _ := l.idle.Front().Value.(*conn)
		oldest.recount(func() { oldest.closed = true })
		evicted = append(evicted, oldest)
	}
	l.mu.Unlock()
	for _, oldest := range evicted {
		_ = oldest.Conn.Close()
	}
}

func (c *conn) recount(change func()) {
	l := c.listener
	l.memory -= c.memory()
	change()
	isIdle := c.requests == 0 && !c.closed
	if isIdle && c.element == nil {
		c.element = l.idle.PushBack(c)
	} else if !isIdle && c.element != nil {
		l.idle.Remove(c.element)
		c.element = nil
	}
	l.memory += c.memory()
}

func (c *conn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if n > 0 {
		c.update(func() {
			if c.requests == 0 {
				c.headerBytes += n
			}
		})
	}
	return n, err
}

// Write times out a slow reader. It leaves alone a deadline that someone else has set, as TLS does when it closes.
func (c *conn) Write(data []byte) (int, error) {
	if c.hasDeadline.Load() {
		return c.Conn.Write(data)
	}
	return c.writes.write(c.Conn, data)
}

func (c *conn) SetWriteDeadline(deadline time.Time) error {
	c.hasDeadline.Store(!deadline.IsZero())
	return c.Conn.SetWriteDeadline(deadline)
}

func (c *conn) Close() error {
	c.update(func() { c.closed = true })
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending its body.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

type connKey struct{}

func connOf(served net.Conn) *conn {
	if secure, ok := served.(*tls.Conn); ok {
		served = secure.NetConn()
	}
	c, _ := served.(*conn)
	return c
}

func countFields(header http.Header) (count int) {
	for _, values := range header {
		count += len(values)
	}
	return count
}

// watch makes the server report to the listener which connections are idle. It also refuses requests with too many
// headers.
func (l *idleListener) watch(server *http.Server) {
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, _ := r.Context().Value(connKey{}).(*conn)
		c.update(func() { c.requests++ })
		defer c.update(func() { c.requests-- })
		if countFields(r.Header) > maxHeaderFields {
			r.Header = nil // the server keeps the request for a moment after its answer
			http.Error(w, "431 Request Header Fields Too Large", http.StatusRequestHeaderFieldsTooLarge)
			return
		}
		handler.ServeHTTP(w, r)
	})
	server.ConnContext = func(ctx context.Context, served net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, connOf(served))
	}
	server.ConnState = func(served net.Conn, state http.ConnState) {
		if state == http.StateIdle { // the server has let go of the last request
			c := connOf(served)
			c.update(func() { c.headerBytes = 0 })
		}
	}
}
