package cli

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

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
)

// monitor speaks of this process alone: a standby is ready, whatever the others do.
func (p *process) monitor(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", telemetry.Metrics())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch running := p.running.Load(); {
		case ctx.Err() != nil:
			http.Error(w, "it is stopping", http.StatusServiceUnavailable)
		case running == nil || slices.ContainsFunc(*running, func(s service.Service) bool { return !s.Ready() }):
			http.Error(w, "it is reading the log", http.StatusServiceUnavailable)
		case p.platform.Bus != nil && !p.platform.Bus.IsConnected():
			http.Error(w, "NATS cannot be reached", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ready")
		}
	})
	return p.serveBeside(ctx, "monitor", p.MonitorListen, mux)
}

func healthCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use: "health", Short: "Fail unless the process with these settings is ready, as a container's health check", Args: cobra.NoArgs,
	}, func(ctx context.Context, p *process, _ []string) error {
		const patience = 3 * time.Second
		host, port, err := net.SplitHostPort(p.MonitorListen)
		if p.MonitorListen == config.Off || err != nil {
			return errors.New("this needs the setting monitor_listen, as host:port")
		} else if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "localhost"
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.urlOf(net.JoinHostPort(host, port))+"/readyz", nil)
		if err != nil {
			return err
		}
		response, err := (&http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: p.tls.ToItself()}}).Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if cause, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("it is not ready: %s", strings.TrimSpace(string(cause)))
		}
		return nil
	})
}
