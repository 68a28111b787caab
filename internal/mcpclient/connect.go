package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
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
	Revision     string                    `json:"protocolVersion"`
	Revisions    []string                  `json:"supportedVersions"`
	Capabilities map[string]jsontext.Value `json:"capabilities"`
	Info         serverInfo                `json:"serverInfo"`
	Meta         resultMeta                `json:"_meta"`
}

type serverInfo struct {
	Version string `json:"version"`
}

type resultMeta struct {
	Info serverInfo `json:"io.modelcontextprotocol/serverInfo"`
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
	} else if l.transport, err = startProcess(config.Command, config.Secret); err != nil {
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
	} else if !slices.Contains(said.Revisions, ModernRevision) {
		return errors.New("it has only older revisions")
	}
	l.Revision, l.Capabilities, l.Info = ModernRevision, said.Capabilities, said.Meta.Info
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
		_, _ = l.do(ctx, &Call{Method: "logging/setLevel", Params: map[string]any{"level": "debug"}})
	}
	return nil
}

// greet speaks a revision on a copy of the link, which has none until the server has agreed to it.
func (l *link) greet(ctx context.Context, revision, method string, params map[string]any) (said hello, err error) {
	trial := &link{transport: l.transport, config: l.config, hello: hello{Revision: revision}, life: l.life}
	trial.lastID.Store(l.lastID.Add(1) - 1)
	result, err := trial.request(ctx, &Call{Method: method}, params)
	if err == nil && jsonv2.Unmarshal(result, &said) != nil {
		err = fmt.Errorf("its answer to %s is malformed", method)
	}
	return said, err
}

func (l *link) close() {
	l.end()
	l.transport.close()
}
