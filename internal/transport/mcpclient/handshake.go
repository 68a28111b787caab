package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-gateway/remit/internal/transport/loosejson"
)

const (
	// ModernRevision is the first revision of MCP that has no handshake and no sessions. Earlier ones are called legacy.
	ModernRevision = "2026-07-28"
	// legacyRevision is the revision that Remit offers in a legacy handshake.
	legacyRevision = "2025-11-25"

	// connectTimeout limits the time to start a server and agree on a revision.
	connectTimeout = time.Minute
	// probeTimeout limits the wait for a request that a server may ignore because it does not know the method.
	probeTimeout = 5 * time.Second
)

// Self is the name and version that Remit gives to servers and clients.
var Self = &mcp.Implementation{Name: "remit", Version: "1"}

// serverInfo is what a server says about itself in response to initialize or server/discover.
type serverInfo struct {
	// Revision is the revision in use, and Revisions are all that a modern server supports.
	Revision     string
	Revisions    []json.RawMessage
	Capabilities map[string]json.RawMessage
	// Version is the version of the server's own software.
	Version string
}

// readServerInfo treats a member of an unexpected type as missing. PHP, for example, writes an empty object as [].
func readServerInfo(result json.RawMessage) serverInfo {
	members := loosejson.Members(result)
	return serverInfo{
		Revision:     loosejson.Text(members["protocolVersion"]),
		Revisions:    elementsOf(members["supportedVersions"]),
		Capabilities: loosejson.Members(members["capabilities"]),
		Version:      cmp.Or(versionIn(members["serverInfo"]), versionInMeta(members["_meta"])),
	}
}

func versionIn(info json.RawMessage) string {
	return loosejson.Text(loosejson.Members(info)["version"])
}

func versionInMeta(meta json.RawMessage) string {
	return versionIn(loosejson.Members(meta)[mcp.MetaKeyServerInfo])
}

// connect opens a connection and agrees on a revision. It tries the modern revision first, and then the legacy ones.
func connect(ctx context.Context, config *Config) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	c, err := open(config)
	if err != nil {
		return nil, err
	}
	if config.OnlyLegacy {
		err = c.initialize(ctx)
	} else {
		c, err = c.negotiate(ctx)
	}
	if err != nil {
		if c != nil {
			c.close()
		}
		return nil, err
	}
	go c.watch()
	return c, nil
}

// open returns a connection that has no revision yet. For a stdio server, it starts the process.
func open(config *Config) (*connection, error) {
	c := &connection{config: config, lists: listCache{last: map[Kind]*Listing{}}}
	if config.Command == nil {
		c.transport = newHTTPTransport(config)
	} else {
		started, err := startProcess(config)
		if err != nil {
			return nil, err
		}
		c.transport = started
	}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// negotiate probes for the modern revision, and falls back to the legacy handshake. The probe crashes some legacy servers,
// so it returns the connection to use from now on, which is a new one in that case. If that cannot be opened, it is nil.
func (c *connection) negotiate(ctx context.Context) (*connection, error) {
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probeErr := c.discover(probeCtx)
	if probeErr == nil {
		return c, nil
	}
	if c.isBroken() {
		c.close()
		reopened, err := open(c.config)
		if err != nil {
			return nil, err
		}
		c = reopened
	}
	err := c.initialize(ctx)
	// A modern server that was only slow to start has timed out the probe and rejected the handshake.
	if err != nil && errors.Is(probeErr, context.DeadlineExceeded) && c.discover(ctx) == nil {
		return c, nil
	}
	return c, err
}

// discover adopts the modern revision, if the server supports it.
func (c *connection) discover(ctx context.Context) error {
	info, err := c.handshakeRequest(ctx, ModernRevision, "server/discover", map[string]any{})
	if err != nil {
		return err
	}
	isModern := func(revision json.RawMessage) bool { return loosejson.Text(revision) == ModernRevision }
	if !slices.ContainsFunc(info.Revisions, isModern) {
		return errors.New("it has only older revisions")
	}
	info.Revision = ModernRevision
	c.serverInfo = info
	return nil
}

// initialize performs the legacy handshake.
func (c *connection) initialize(ctx context.Context) error {
	capabilities := map[string]struct{}{}
	for _, name := range c.config.MayAsk {
		capabilities[name] = struct{}{}
	}
	params := map[string]any{"protocolVersion": legacyRevision, "clientInfo": Self, "capabilities": capabilities}
	info, err := c.handshakeRequest(ctx, "", "initialize", params)
	if err != nil {
		return err
	}
	if info.Revision >= ModernRevision || !slices.Contains(mcp.SupportedProtocolVersions(), info.Revision) {
		return fmt.Errorf("it speaks revision %.20q of MCP, which Remit does not", info.Revision)
	}
	c.serverInfo = info
	if err := c.send(ctx, &jsonrpc.Request{Method: "notifications/initialized"}, c.header()); err != nil {
		return err
	}
	if c.Capabilities["logging"] != nil { // Ask for every message. Each caller's own level is applied when it is forwarded.
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		_, _ = c.do(ctx, &Call{Method: "logging/setLevel", Params: map[string]any{"level": "debug"}})
	}
	return nil
}

// handshakeRequest sends one request in the given revision. It uses a copy of the connection, because the connection
// itself must have no revision until the server has agreed to one. The copy borrows one of the connection's request ids.
func (c *connection) handshakeRequest(ctx context.Context, revision, method string, params map[string]any) (serverInfo, error) {
	tentative := &connection{transport: c.transport, config: c.config, serverInfo: serverInfo{Revision: revision}, lifetime: c.lifetime}
	tentative.lastID.Store(c.lastID.Add(1) - 1)
	result, err := tentative.request(ctx, &Call{Method: method}, params)
	return readServerInfo(result), err
}

func (c *connection) close() {
	c.cancel()
	c.transport.close()
}
