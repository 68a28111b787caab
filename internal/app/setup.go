package app

import (
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/consoleapi"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

// setupAdvice ends the error of a separately run service that finds a key or a stream missing.
const setupAdvice = "run `remit cluster setup` first, and give each service its part of the keys"

// SetUpCluster creates the streams on the external NATS servers, which no separately run service is allowed to do. It needs
// all keys, and creates them if there is no log yet. It is safe to run again.
func SetUpCluster(ctx context.Context, settings *config.Settings) error {
	return withProcess(settings, func(p *process) error {
		if p.usesEmbeddedNATS() {
			return errors.New("this needs the setting nats_url")
		}
		if _, err := keyring.OpenConsoleKey(p.Keys); err != nil {
			return err
		}
		if _, err := keyring.Secret(p.RootKeyFile, ident.NewRootSecret); err != nil {
			return err
		}
		p.waitForNATS = true
		if _, err := p.connectWithRetry(ctx, p.createStreams); err != nil {
			return err
		}
		slog.Info("the streams are set up")
		return nil
	})
}

func (p *process) createStreams(ctx context.Context, conn *nats.Conn) error {
	if err := p.openStreams(ctx, conn, cluster.Services()); err != nil {
		return err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	sessions := &consoleapi.Store{JetStream: js, Replicas: p.NATSReplicas}
	if _, err := sessions.Open(ctx); err != nil {
		return err
	}
	definitions := &mcpclient.Archive{JetStream: js, Replicas: p.NATSReplicas}
	_, err = definitions.Open(ctx)
	return err
}
