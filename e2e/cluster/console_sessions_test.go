package cluster_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/domain/identity"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
)

// testConsoleSessions makes a console's requests of both gateways, which need their permissions in NATS for them.
func (c *testCluster) testConsoleSessions(t *testing.T) {
	ctx := t.Context()
	key := testbed.Must(keyring.ReadConsoleKey(c.Secret("console", "")))
	var gateways []consoleapi.Gateway
	for _, node := range c.Of("gateway") {
		gateways = append(gateways, consoleapi.Gateway{URL: node.Address("http"), HTTP: c.HTTP, Key: key})
	}
	first := testbed.Must(consoleapi.SaveSession.Call(ctx, gateways[0], consoleapi.Session{ID: "ses_1", Sealed: "first"}))

	var winners atomic.Int32
	testkit.Concurrently(6, func(i int) {
		_, err := consoleapi.SaveSession.Call(ctx, gateways[i%2], consoleapi.Session{ID: "ses_1", Sealed: "second", Revision: first})
		if err == nil {
			winners.Add(1)
		} else {
			testkit.Contains(t, err.Error(), "the session has changed")
		}
	})
	testkit.Equal(t, "saves of one revision", winners.Load(), 1)
	testkit.Equal(t, "the session", testbed.Must(consoleapi.LoadSession.Call(ctx, gateways[1], "ses_1")).Sealed, "second")
	testbed.Must(consoleapi.EndSession.Call(ctx, gateways[1], "ses_1"))
	testkit.Equal(t, "after its end", testbed.Must(consoleapi.LoadSession.Call(ctx, gateways[0], "ses_1")).Sealed, "")

	stranger := commands.ConsoleVisitor{Claims: identity.Claims{"iss": "https://login.example", "sub": "ann"}}
	_, err := consoleapi.Admit.Call(ctx, gateways[0], stranger)
	testkit.Contains(t, fmt.Sprint(err), "has no access yet")
	gateways[0].Key[0]++
	_, err = consoleapi.Admit.Call(ctx, gateways[0], stranger)
	testkit.Contains(t, fmt.Sprint(err), "only Remit's console")
}
