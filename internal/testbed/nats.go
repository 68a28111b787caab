// Package testbed holds what the tests of several packages share. No product code imports it.
package testbed

import (
	"cmp"
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/app/natsstore"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/transport/natsd"
)

// NATS is a real server with a store of its own, for one test.
type NATS struct {
	Dir   string
	Store *natsstore.Store
	Conn  *nats.Conn
	JS    jetstream.JetStream
}

// StartNATS starts a server, which stops with the test.
func StartNATS(t testing.TB) *NATS {
	t.Helper()
	n := &NATS{Dir: t.TempDir()}
	n.Store = Must(natsstore.Open(n.Dir))
	t.Cleanup(n.Store.Close)
	n.Conn = Must(natsd.Connect(n.Store))
	t.Cleanup(n.Conn.Close)
	n.JS = Must(jetstream.New(n.Conn))
	return n
}

// Journal opens the log.
func (n *NATS) Journal() *journal.Journal {
	return Must(journal.Open(context.Background(), n.JS, "test", 1))
}

// Must returns a value that a test cannot go on without.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Check ends a test at the first of these that is an error.
func Check(t testing.TB, errs ...error) {
	t.Helper()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
}
