package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/election"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/bus"
)

// openPlatform fills p.platform with what the named services share: the log, the payload store and the command bus.
// It fails if a stream has lost something.
func (p *process) openPlatform(ctx context.Context, names []events.Service) error {
	conn, err := p.connectWithRetry(ctx, func(ctx context.Context, conn *nats.Conn) error {
		return p.openStreams(ctx, conn, names)
	})
	if err != nil {
		return err
	}
	if err := p.checkNothingLost(ctx); err != nil {
		return err
	}
	members, err := election.Join(conn, election.Process{Version: Version(), Credentials: p.secrets.Variables(), SingleProcess: p.usesEmbeddedNATS()})
	if err != nil {
		return err
	}
	if p.platform.Payloads != nil {
		// Payloads expire by the cluster's time, so that one machine with a wrong clock cannot destroy any early.
		p.platform.Payloads.Clock = members.Clock
	}
	p.platform.Bus = &bus.Bus{Conn: conn, Members: members}
	p.platform.Getenv = p.secrets.Getenv
	p.platform.Snapshots = runner.Snapshots{Dir: p.snapshotsFolder(), Every: p.SnapshotEvents}
	return nil
}

// openStreams opens the log, and the other streams that the named services use. Only a process that has all keys
// creates those that are missing.
func (p *process) openStreams(ctx context.Context, conn *nats.Conn, names []events.Service) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	if err := recovery.CheckFinished(p.Data); err != nil {
		return err
	}
	log, err := p.openLog(ctx, js)
	if err != nil {
		return err
	}
	log.SingleProcess = p.usesEmbeddedNATS()
	if p.embeddedNATS != nil {
		log.CheckSpace = p.embeddedNATS.CheckSpace
	}
	p.platform.Log = log
	if err := p.checkDurability(ctx, log); err != nil {
		return err
	}
	return p.openVaults(ctx, js, names)
}

// openLog opens the log, and checks that this process's keys are those that it was written with. Unless the process runs
// only one service, it creates the keys and the log if there is no log yet.
func (p *process) openLog(ctx context.Context, js jetstream.JetStream) (*journal.Journal, error) {
	if p.isOneService() {
		log, err := journal.Find(ctx, js, p.ring.Fingerprints())
		if errors.Is(err, journal.ErrMissing) {
			return nil, fmt.Errorf("%w; %s", err, setupAdvice)
		}
		return log, err
	}
	if err := p.openKeyring(ctx, js); err != nil {
		return nil, err
	}
	log, err := journal.Open(ctx, js, p.ring.ID(), p.NATSReplicas)
	if err != nil {
		// An unfinished restore makes Open fail too, and is the better explanation.
		return nil, cmp.Or(backup.CheckFinished(ctx, js), err)
	}
	return log, journal.RecordKeyring(ctx, js, p.ring.Record())
}

// openVaults opens the encrypted streams whose keys the named services have: the payloads and the signing keys.
func (p *process) openVaults(ctx context.Context, js jetstream.JetStream, names []events.Service) (err error) {
	keyFiles := cluster.KeysOf(names...)
	if slices.Contains(keyFiles, keyring.PayloadsFile) {
		p.platform.Payloads, err = payloads.Open(ctx, js, p.ring.Payloads, p.NATSReplicas)
		if err != nil {
			return err
		}
	}
	if slices.Contains(keyFiles, keyring.SigningFile) {
		p.signingKeys, err = payloads.OpenVault(ctx, js, payloads.SigningKeysStream, p.ring.Signing, p.NATSReplicas)
	}
	return err
}

// vaults returns the encrypted streams that openVaults has opened.
func (p *process) vaults() []*payloads.Vault {
	var vaults []*payloads.Vault
	if p.platform.Payloads != nil {
		vaults = p.platform.Payloads.Vaults()
	}
	if p.signingKeys != nil {
		vaults = append(vaults, p.signingKeys)
	}
	return vaults
}

// checkDurability refuses a stream or external servers whose configuration could lose an acknowledged commit.
// With the setting nats_accept_unsafe it only warns.
func (p *process) checkDurability(ctx context.Context, log *journal.Journal) error {
	// For a process that creates streams, nats_replicas applies only to new ones. A separately run service requires it.
	minReplicas := 1
	if p.isOneService() {
		minReplicas = p.NATSReplicas
	}
	err := log.CheckStream(minReplicas)
	if err == nil && !p.usesEmbeddedNATS() {
		err = log.CheckServers(ctx)
	}
	switch {
	case err == nil:
		return nil
	case p.NATSAcceptUnsafe:
		slog.Warn("decisions may not be as durable as Remit promises", "cause", err)
		return nil
	default:
		return fmt.Errorf("%w; to start anyway, set nats_accept_unsafe", err)
	}
}
