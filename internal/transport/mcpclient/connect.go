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
	// ModernRevision is the first without handshakes and sessions.
	ModernRevision = "2026-07-28"
	legacyRevision = "2025-11-25"

	// connectPatience bounds a server's start, and probePatience the wait for one that may pass over what it does not know.
	connectPatience, probePatience = time.Minute, 5 * time.Second
)

// Self is how Remit names itself to servers and clients.
var Self = &mcp.Implementation{Name: "remit", Version: "1"}

// hello is what a server says of itself.
type hello struct {
	Revision     string
	Revisions    []json.RawMessage
	Capabilities map[string]json.RawMessage
	Version      string
}

// readHello takes a member of an unexpected type for a missing one. PHP, for one, writes an empty object as [].
func readHello(result json.RawMessage) hello {
	members := loosejson.Members(result)
	return hello{
		Revision:     loosejson.Text(members["protocolVersion"]),
		Revisions:    elementsOf(members["supportedVersions"]),
		Capabilities: loosejson.Members(members["capabilities"]),
		Version:      cmp.Or(versionIn(members["serverInfo"]), versionInMeta(members["_meta"])),
	}
}

func versionIn(serverInfo json.RawMessage) string {
	return loosejson.Text(loosejson.Members(serverInfo)["version"])
}

func versionInMeta(meta json.RawMessage) string {
	return versionIn(loosejson.Members(meta)[mcp.MetaKeyServerInfo])
}

// connect tries the modern revision, and then the older ones.
func connect(ctx context.Context, config *Config) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	l, err := open(config)
	if err != nil {
		return nil, err
	}
	if config.OnlyLegacy {
		err = l.initialize(ctx)
	} else if l, err = l.negotiate(ctx); l == nil {
		return nil, err
	}
	if err != nil {
		l.close()
		return nil, err
	}
	go l.watch()
	return l, nil
}

func open(config *Config) (l *link, err error) {
	l = &link{config: config, lists: lists{last: map[Kind]*Listing{}}}
	if config.Command == nil {
		l.transport = newHTTPTransport(config)
	} else if l.transport, err = startProcess(config); err != nil {
		return nil, err
	}
	l.life, l.end = context.WithCancel(context.Background())
	return l, nil
}

// negotiate returns another link if the probe has ended this one's process, as it does some older servers'.
func (l *link) negotiate(ctx context.Context) (*link, error) {
	probing, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	probed := l.discover(probing)
	if probed == nil {
		return l, nil
	}
	if l.isBroken() {
		l.close()
		var err error
		if l, err = open(l.config); err != nil {
			return nil, err
		}
	}
	err := l.initialize(ctx)
	if err != nil && errors.Is(probed, context.DeadlineExceeded) && l.discover(ctx) == nil { // it was only slow to start
		return l, nil
	}
	return l, err
}

func (l *link) discover(ctx context.Context) error {
	said, err := l.greet(ctx, ModernRevision, "server/discover", map[string]any{})
	if err != nil {
		return err
	} else if !slices.ContainsFunc(said.Revisions, func(revision json.RawMessage) bool { return loosejson.Text(revision) == ModernRevision }) {
		return errors.New("it has only older revisions")
	}
	l.Revision, l.Capabilities, l.Version = ModernRevision, said.Capabilities, said.Version
	return nil
}

func (l *link) initialize(ctx context.Context) error {
	capabilities := map[string]struct{}{}
	for _, name := range l.config.MayAsk {
		capabilities[name] = struct{}{}
	}
	said, err := l.greet(ctx, "", "initialize", map[string]any{"protocolVersion": legacyRevision, "clientInfo": Self, "capabilities": capabilities})
	if err != nil {
		return err
	} else if said.Revision >= ModernRevision || !slices.Contains(mcp.SupportedProtocolVersions(), said.Revision) {
		return fmt.Errorf("it speaks revision %.20q of MCP, which Remit does not", said.Revision)
	}
	l.hello = said
	if err := l.send(ctx, &jsonrpc.Request{Method: "notifications/initialized"}, l.header()); err != nil {
		return err
	}
	if l.Capabilities["logging"] != nil { // each caller's own level is applied later
		ctx, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		_, _ = l.do(ctx, &Call{Method: "logging/setLevel", Params: map[string]any{"level": "debug"}})
	}
	return nil
}

// greet speaks a revision on a copy of the link, which has none until the server has agreed to it.
func (l *link) greet(ctx context.Context, revision, method string, params map[string]any) (hello, error) {
	trial := &link{transport: l.transport, config: l.config, hello: hello{Revision: revision}, life: l.life}
	trial.lastID.Store(l.lastID.Add(1) - 1)
	result, err := trial.request(ctx, &Call{Method: method}, params)
	return readHello(result), err
}

func (l *link) close() {
	l.end()
	l.transport.close()
}
