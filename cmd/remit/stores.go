package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/backup"
	"github.com/remit-gateway/remit/internal/chengine"
	"github.com/remit-gateway/remit/internal/config"
	"github.com/remit-gateway/remit/internal/journal"
	"github.com/remit-gateway/remit/internal/keyring"
	"github.com/remit-gateway/remit/internal/natsd"
	"github.com/remit-gateway/remit/internal/payloads"
	"github.com/remit-gateway/remit/internal/service"
)

func (p *process) keyPaths() backup.KeyPaths {
	return backup.KeyPaths{Folder: filepath.Join(p.Data, "keys"), RootKey: p.rootKeyPath()}
}

// openDataFolder locks the folder and reads its keys.
func (p *process) openDataFolder() (err error) {
	if err := p.lockDataFolder(); err != nil {
		return err
	}
	p.ring, err = keyring.Open(p.keyPaths().Folder)
	return err
}

// lockDataFolder keeps other processes out, since two NATS servers on one store would destroy it.
func (p *process) lockDataFolder() error {
	if err := os.MkdirAll(p.Data, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(p.Data, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	p.onClose(func() { _ = lock.Close() })
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another Remit is running on the data folder %s: %w", p.Data, err)
	}
	return nil
}

func (p *process) openNATS(ctx context.Context) (platform service.Platform, signingKeys *payloads.Vault, err error) {
	if platform.Bus, err = p.connectNATS(); err != nil {
		return platform, nil, err
	}
	p.onClose(platform.Bus.Close)
	platform.Getenv = func(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
	js, err := jetstream.New(platform.Bus)
	if err != nil {
		return platform, nil, err
	}
	if err := backup.CheckFinished(ctx, js); err != nil {
		return platform, nil, err
	}
	if platform.Log, err = journal.Open(ctx, js, p.ring.ID(), p.NATSReplicas); err != nil {
		return platform, nil, err
	}
	var payloadsErr error
	platform.Payloads, payloadsErr = payloads.Open(ctx, js, p.ring.Payloads, p.NATSReplicas)
	signingKeys, err = payloads.OpenVault(ctx, js, payloads.SigningKeysStream, p.ring.Signing, p.NATSReplicas)
	return platform, signingKeys, errors.Join(payloadsErr, err)
}

func (p *process) connectNATS() (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("remit"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { slog.Warn("NATS reports an error", "cause", err) }),
	}
	if p.NATSURL == "" {
		store, err := p.openStore()
		if err != nil {
			return nil, fmt.Errorf("start NATS: %w", err)
		}
		return natsd.Connect(store, options...)
	}
	if p.NATSCredentials != "" {
		options = append(options, nats.UserCredentials(p.NATSCredentials))
	}
	conn, err := nats.Connect(p.NATSURL, options...)
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		err = malformed.Err // without the URL, which may hold a password
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the NATS server of nats_url: %w", err)
	}
	slog.Info("the log is on an outside NATS server, which must have sync_interval: always, or a power cut can lose decisions")
	return conn, nil
}

func (p *process) startClickHouse(ctx context.Context) (*chengine.Engine, error) {
	password, err := keyring.Secret(analystPasswordPath(p.Data), rand.Text)
	if err != nil {
		return nil, err
	}
	engine, err := chengine.New(cmp.Or(p.ClickHouseLibrary, chengine.DefaultLibrary()), filepath.Join(p.Data, "clickhouse"), password)
	if err != nil {
		return nil, err
	}
	if p.ClickHouseListen != config.Off {
		listener, err := net.Listen("tcp", p.ClickHouseListen)
		if err != nil {
			return nil, fmt.Errorf("%w; choose another address, or off, with --clickhouse-listen", err)
		}
		proxy := &http.Server{Handler: engine.AnalystHandler(), ReadHeaderTimeout: 10 * time.Second}
		go proxy.Serve(listener) //nolint:errcheck // it ends with Close
		p.onClose(func() { _ = proxy.Close() })
		p.addresses = append(p.addresses, "clickhouse", "http://"+listener.Addr().String())
	}
	var supervisor sync.WaitGroup
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	supervisor.Go(func() { engine.Run(running) })
	p.onClose(func() {
		stop()
		supervisor.Wait()
	})
	return engine, nil
}
