package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/service"
)

// healthCheckTimeout is how long CheckHealth waits for an answer.
const healthCheckTimeout = 3 * time.Second

// serveMonitor serves /metrics, /healthz and /readyz at monitor_listen. They describe this process alone: a standby is
// ready, whatever the other instances do.
func (p *process) serveMonitor(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := p.checkReady(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return p.serveAuxiliary(ctx, "monitor", p.MonitorListen, mux)
}

// checkReady returns the reason why the process is not ready, or nil. The context is the one that ends at a stop.
func (p *process) checkReady(ctx context.Context) error {
	running := p.running.Load()
	switch {
	case ctx.Err() != nil:
		return errors.New("it is stopping")
	case running == nil || slices.ContainsFunc(*running, func(s service.Service) bool { return !s.Ready() }):
		return errors.New("it is reading the log")
	case p.platform.Bus != nil && !p.platform.Bus.IsConnected():
		return errors.New("NATS cannot be reached")
	default:
		return nil
	}
}

// CheckHealth asks the monitor port of the process that runs with these settings, and fails unless it is ready.
func CheckHealth(ctx context.Context, settings *config.Settings) error {
	return withProcess(settings, func(p *process) error { return p.checkHealth(ctx) })
}

func (p *process) checkHealth(ctx context.Context) error {
	host, port, err := net.SplitHostPort(p.MonitorListen)
	if p.MonitorListen == config.Off || err != nil {
		return errors.New("this needs the setting monitor_listen, as host:port")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.baseURL(net.JoinHostPort(host, port))+"/readyz", nil)
	if err != nil {
		return err
	}
	client := &http.Client{Timeout: healthCheckTimeout, Transport: &http.Transport{TLSClientConfig: p.tls.SelfClient()}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("it is not ready: %s", strings.TrimSpace(string(reason)))
	}
	return nil
}
