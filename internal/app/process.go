package app

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/natsstore"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/service"
)

// process holds the settings, and everything that has been opened with them so far.
type process struct {
	*config.Settings
	tls     *config.TLS
	secrets *config.Secrets
	// onlyService is the one service that Serve runs. It is empty in every other process, and such a process has all keys.
	onlyService events.Service
	// waitForNATS makes the first connection wait for external servers that are not up yet, instead of failing at once.
	waitForNATS bool

	ring        *keyring.Keyring
	consoleKey  keyring.Key
	signingKeys *payloads.Vault
	// platform is what all services share. openPlatform fills it.
	platform    service.Platform
	marks       *watermark.File
	revocations *watermark.Revocations
	// embeddedNATS is nil unless this process has started the embedded server.
	embeddedNATS *natsstore.Store
	// running is nil until all of the process's services have started.
	running atomic.Pointer[[]service.Service]

	closers []func()
	// readyAttrs holds the keys and values of the log line that says that the process is ready, such as its addresses.
	readyAttrs []any
}

// withProcess sets up logging, TLS and the secrets, calls work with a new process, and then closes whatever work has opened.
func withProcess(settings *config.Settings, work func(*process) error) error {
	tls, err := settings.LoadTLS()
	if err != nil {
		return err
	}
	secrets, err := settings.LoadSecrets()
	if err != nil {
		return err
	}
	if err := setUpLogging(settings.LogFormat, settings.LogLevel); err != nil {
		return err
	}
	p := &process{Settings: settings, tls: tls, secrets: secrets}
	defer p.close()
	return p.addRecoveryAdvice(work(p))
}

// onClose registers a function to run when the process closes. The last one registered runs first.
func (p *process) onClose(closer func()) { p.closers = append(p.closers, closer) }

func (p *process) close() {
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
}

// background runs work in a goroutine until the process closes. The end of ctx does not stop it, because the services
// still depend on it while they shut down.
func (p *process) background(ctx context.Context, work func(context.Context)) {
	var worker sync.WaitGroup
	workCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	worker.Go(func() { work(workCtx) })
	p.onClose(func() {
		stop()
		worker.Wait()
	})
}

// name identifies the process to NATS and in traces.
func (p *process) name() string {
	if p.isOneService() {
		return "remit-" + string(p.onlyService)
	}
	return "remit"
}

func (p *process) isOneService() bool { return p.onlyService != "" }

func (p *process) usesEmbeddedNATS() bool { return p.NATSURL == "" }

// Version returns the version of the module that this binary was built from.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(devel)"
}
