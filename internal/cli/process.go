package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
	"github.com/remit-gateway/remit/internal/transport/fair"
	"github.com/remit-gateway/remit/internal/transport/telemetry"
	"github.com/remit-gateway/remit/internal/transport/web"
)

// process is what a command that takes the settings has opened.
type process struct {
	*config.Settings
	tls config.TLS
	// only is the service of `remit serve`, and otherwise empty.
	only events.Service
	// waitsForNATS is set if a server that cannot be reached yet is no failure.
	waitsForNATS bool

	ring        *keyring.Keyring
	consoleKey  keyring.Key
	platform    service.Platform
	signingKeys *payloads.Vault
	marks       *watermark.File
	revocations *watermark.Revocations
	// room is the embedded server's, or nil.
	room func() error
	// running is set once all its services have started.
	running atomic.Pointer[[]service.Service]

	closers []func()
	// addresses is shown once it is ready.
	addresses []any
}

func withSettings(command *cobra.Command, run func(context.Context, *process, []string) error) *cobra.Command {
	command.Long = cmp.Or(command.Long, command.Short+".") + "\n\nEach flag is also a variable (--nats-url is REMIT_NATS_URL) and a key of the settings file (nats_url)."
	config.AddFlags(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		settings, err := config.Load(command.Flags())
		if err != nil {
			return err
		}
		p := &process{Settings: settings}
		defer p.close()
		p.tls, err = settings.LoadTLS()
		if err := cmp.Or(err, telemetry.Log(p.LogFormat, p.LogLevel)); err != nil {
			return err
		}
		return p.withWayOn(run(command.Context(), p, args))
	}
	return command
}

func (p *process) onClose(closer func()) { p.closers = append(p.closers, closer) }

func (p *process) close() {
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
}

// background runs work until the process closes.
func (p *process) background(ctx context.Context, work func(context.Context)) {
	var worker sync.WaitGroup
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	worker.Go(func() { work(running) })
	p.onClose(func() {
		stop()
		worker.Wait()
	})
}

func (p *process) name() string {
	if p.only == "" {
		return "remit"
	}
	return "remit-" + string(p.only)
}

// run takes the ports first, so that one which is in use is reported before the log is read.
func (p *process) run(ctx context.Context, names []events.Service) error {
	p.platform.Memory = fair.NewMemory(p.RequestMemoryMiB << 20)
	go paceCollections(ctx, p.platform.Memory)
	flush, err := telemetry.Trace(ctx, p.name(), version())
	if err != nil {
		return err
	}
	p.onClose(flush)
	edge, err := p.openEdge(names)
	if err := cmp.Or(err, p.monitor(ctx)); err != nil {
		return err
	}
	if p.only != cluster.Console {
		if err := p.openPlatform(ctx, names); err != nil {
			return err
		}
	}
	services, err := p.services(ctx, names, edge)
	if err != nil {
		return err
	}
	return service.RunAll(ctx, services, func() {
		p.running.Store(&services)
		slog.Info("Remit is ready", p.addresses...)
	})
}

// listen opens the port of a setting, which is shown under a name.
func (p *process) listen(name, address, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	p.onClose(func() { _ = listener.Close() })
	p.addresses = append(p.addresses, name, p.urlOf(listener.Addr().String()))
	return listener, nil
}

func (p *process) urlOf(address string) string {
	if p.tls.Server != nil {
		return "https://" + address
	}
	return "http://" + address
}

// serveBeside serves a port that no service owns, unless it is off.
func (p *process) serveBeside(ctx context.Context, name, address string, handler http.Handler) error {
	if address == config.Off {
		return nil
	}
	listener, err := p.listen(name, address, "--"+name+"-listen, or turn it off")
	if err == nil {
		p.background(ctx, func(ctx context.Context) { _ = web.Serve(ctx, listener, p.tls.Server, handler, time.Second) })
	}
	return err
}
