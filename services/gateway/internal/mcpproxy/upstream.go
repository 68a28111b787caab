package mcpproxy

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
	"github.com/remit-gateway/remit/internal/transport/outbound"
	"github.com/remit-gateway/remit/services/gateway/internal/connections"
)

// upstream is one owner's session with an MCP server or, for a stdio server, that owner's process.
type upstream struct {
	*mcpclient.Server
	// entry is the server's entry in the policy when the upstream was made.
	entry *policy.MCPServer
	// command is the one that starts a stdio server, and is nil for any other.
	command *mcpclient.Command
	// secret is the credential, which is redacted from whatever the server sends.
	secret string
	// credentials has the value of each of the entry's variables when the upstream was made.
	credentials map[string]string
	// tokens is nil unless the upstream is that of a person's own connection.
	tokens *connections.Tokens

	activeCalls atomic.Int64
	// lastUsed is in Unix milliseconds.
	lastUsed atomic.Int64
	// failing is set if the last attempt to list the server's tools went wrong.
	failing atomic.Bool
}

// acquire keeps the upstream from being closed as idle until release is called.
func (u *upstream) acquire() (release func()) {
	u.activeCalls.Add(1)
	return func() {
		u.touch()
		u.activeCalls.Add(-1)
	}
}

func (u *upstream) touch() { u.lastUsed.Store(time.Now().UnixMilli()) }

func (u *upstream) idleTime() time.Duration {
	if u.activeCalls.Load() > 0 {
		return 0
	}
	return time.Since(time.UnixMilli(u.lastUsed.Load()))
}

// canClose reports whether no call can be using the upstream. A call gets its upstream when it is planned and acquires
// it only when it is sent, so the upstream must have been idle for longer than a pin's check and a decision can take.
func (u *upstream) canClose() bool { return u.idleTime() > precheckTimeout+commands.Quick }

// list returns one of the server's lists, no older than maxAge. Listing the tools also updates failing, and logs a
// warning when the server starts to fail.
func (u *upstream) list(ctx context.Context, kind mcpclient.Kind, maxAge time.Duration) (*mcpclient.Listing, error) {
	listing, err := u.List(ctx, kind, maxAge)
	if kind != mcpclient.Tools {
		return listing, err
	}
	failure := err
	if err == nil {
		failure = listing.Incomplete
	}
	wasFailing := u.failing.Swap(failure != nil)
	if failure != nil && !wasFailing && ctx.Err() == nil {
		slog.Warn("an MCP server does not answer as it should",
			"server_id", u.entry.ServerID, "cause", outbound.Redact(failure.Error(), u.secret))
	}
	return listing, err
}
