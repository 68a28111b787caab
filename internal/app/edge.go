package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/secrets/seal"
	"github.com/remit-gateway/remit/internal/transport/bus"
	"github.com/remit-gateway/remit/internal/transport/web"
	"github.com/remit-gateway/remit/services/console"
	"github.com/remit-gateway/remit/services/gateway"
)

// auxiliaryShutdownTimeout is how long requests to the monitor port and the analysts' port may go on at a stop.
const auxiliaryShutdownTimeout = time.Second

// openEdge opens the ports of the gateway and the console, if the process runs either. It returns the part of the
// gateway's configuration that does not depend on the log; newGateway adds the rest.
func (p *process) openEdge(names []events.Service) (edge gateway.Config, err error) {
	if !slices.Contains(names, bus.Gateway) && !slices.Contains(names, cluster.Console) {
		return edge, nil
	}
	edge.HTTP, err = p.listen("http", p.Listen, "--listen")
	if err != nil {
		return edge, err
	}
	edge.TLS = p.tls.Server
	edge.Passes = seal.New[string](p.consoleKey, "pass")
	if p.onlyService != cluster.Console {
		p.configureSignIn(&edge)
	}

	if p.onlyService != bus.Gateway {
		edge.Console, err = console.New(p.consoleConfig(edge))
		if err != nil {
			return edge, err
		}
	}

	if p.NATSListen == config.Off || p.onlyService == cluster.Console {
		return edge, nil
	}
	edge.Agents, err = gateway.ListenForAgents(p.NATSListen, p.tls.Server, p.platform.Memory)
	if err != nil {
		return edge, fmt.Errorf("%w; choose another address, or off, with --nats-listen", err)
	}
	p.onClose(edge.Agents.Close)
	p.readyAttrs = append(p.readyAttrs, "nats", edge.Agents.URL())
	return edge, nil
}

// consoleConfig points a separately run console at gateway_url, and any other at the gateway of its own process.
func (p *process) consoleConfig(edge gateway.Config) console.Config {
	pages := console.Config{
		API:       p.GatewayURL,
		TLS:       p.tls.ClientOf(hostOf(p.GatewayURL)),
		Key:       p.consoleKey,
		Passes:    edge.Passes,
		PublicURL: p.PublicURL,
		Memory:    p.platform.Memory,
		OIDC:      console.OIDCSettings{Issuer: p.OIDCIssuer, ClientID: p.OIDCClientID, ClientSecret: p.secrets.Setting(&p.OIDCClientSecret)},
	}
	if !p.isOneService() {
		pages.API = p.baseURL(edge.HTTP.Addr().String())
		pages.TLS = p.tls.SelfClient()
	}
	return pages
}

// hostOf returns a URL's host without its port, or "" if it is not a URL.
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// listen opens a TCP port until the process closes. The name labels its address in the log, and flag tells the operator
// how to choose another address.
func (p *process) listen(name, address, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	p.onClose(func() { _ = listener.Close() })
	p.readyAttrs = append(p.readyAttrs, name, p.baseURL(listener.Addr().String()))
	return listener, nil
}

// baseURL returns the URL of one of this process's HTTP ports.
func (p *process) baseURL(address string) string {
	if p.tls.Server != nil {
		return "https://" + address
	}
	return "http://" + address
}

// serveAuxiliary serves an HTTP port that belongs to no service, unless its address is config.Off. The name is that of
// its setting without "_listen".
func (p *process) serveAuxiliary(ctx context.Context, name, address string, handler http.Handler) error {
	if address == config.Off {
		return nil
	}
	listener, err := p.listen(name, address, "--"+name+"-listen, or turn it off")
	if err != nil {
		return err
	}
	p.background(ctx, func(ctx context.Context) {
		_ = web.Serve(ctx, listener, p.tls.Server, handler, auxiliaryShutdownTimeout)
	})
	return nil
}
