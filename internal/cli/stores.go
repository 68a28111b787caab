package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"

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

const toSetUp = "run `remit cluster setup` first, and give each service its part of the keys"

// lockDataFolder comes first, since two NATS servers on one store would destroy it.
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

// openDataFolder locks it, and reads or creates the console's key. The other keys wait for the log, which says whether they may be made.
func (p *process) openDataFolder() (err error) {
	if err = p.lockDataFolder(); err == nil {
		p.consoleKey, err = keyring.OpenConsoleKey(p.Keys)
	}
	return err
}

func (p *process) readOwnKeys() (err error) {
	p.ring, err = keyring.Read(p.Keys, cluster.KeysOf(p.only)...)
	if err == nil && cluster.SealsSignIns(p.only) {
		p.consoleKey, err = keyring.ReadConsoleKey(p.Keys)
	}
	if file, unusable := errors.AsType[*keyring.FileError](err); unusable {
		return fmt.Errorf("%s %s; %s", file.Path, file.Fault, toSetUp)
	} else if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w; %s", err, toSetUp)
	}
	return err
}

func (p *process) openPlatform(ctx context.Context, names []events.Service) error {
	conn, err := p.reachNATS(ctx, func(ctx context.Context, conn *nats.Conn) error { return p.openStreams(ctx, conn, names) })
	if err != nil {
		return err
	}
	if err := p.checkNothingLost(ctx); err != nil {
		return err
	}
	members, err := election.Join(conn, election.Process{Version: version(), Credentials: credentials(), Alone: p.NATSURL == ""})
	if p.platform.Payloads != nil {
		p.platform.Payloads.Clock = members.Clock // so that one machine with a wrong clock destroys none
	}
	p.platform.Bus, p.platform.Getenv = &bus.Bus{Conn: conn, Members: members}, getenv
	p.platform.Snapshots = runner.Snapshots{Dir: filepath.Join(p.Data, "snapshots"), Every: p.SnapshotEvents}
	return err
}

// openStreams opens those that some services use. Only a process with all keys creates any.
func (p *process) openStreams(ctx context.Context, conn *nats.Conn, names []events.Service) error {
	js, err := jetstream.New(conn)
	if err := cmp.Or(err, recovery.CheckFinished(p.Data)); err != nil {
		return err
	}
	log, err := p.openLog(ctx, js)
	if err != nil {
		return err
	}
	p.platform.Log, log.Room, log.Alone = log, p.room, p.NATSURL == ""
	if err := p.checkSafety(ctx, log); err != nil {
		return err
	}
	return p.openVaults(ctx, js, names)
}

func (p *process) openLog(ctx context.Context, js jetstream.JetStream) (log *journal.Journal, err error) {
	if p.only == "" {
		if err := p.openKeyring(ctx, js); err != nil {
			return nil, err
		}
		if log, err = journal.Open(ctx, js, p.ring.ID(), p.NATSReplicas); err != nil {
			err = cmp.Or(backup.CheckFinished(ctx, js), err)
		} else {
			err = journal.RecordKeyring(ctx, js, p.ring.Record())
		}
	} else if log, err = journal.Find(ctx, js, p.ring.Marks()); errors.Is(err, journal.ErrMissing) {
		err = fmt.Errorf("%w; %s", err, toSetUp)
	}
	return log, err
}

func (p *process) openVaults(ctx context.Context, js jetstream.JetStream, names []events.Service) (err error) {
	needed := cluster.KeysOf(names...)
	if slices.Contains(needed, keyring.PayloadsFile) {
		p.platform.Payloads, err = payloads.Open(ctx, js, p.ring.Payloads, p.NATSReplicas)
	}
	if slices.Contains(needed, keyring.SigningFile) && err == nil {
		p.signingKeys, err = payloads.OpenVault(ctx, js, payloads.SigningKeysStream, p.ring.Signing, p.NATSReplicas)
	}
	return err
}

func (p *process) checkSafety(ctx context.Context, log *journal.Journal) error {
	fault := log.CheckStream(1)
	if p.NATSURL != "" {
		replicas := p.NATSReplicas
		if p.only == "" {
			replicas = 1 // the setting is for the streams that it creates
		}
		fault = cmp.Or(log.CheckStream(replicas), log.CheckServers(ctx))
	}
	switch {
	case fault == nil:
	case p.NATSAcceptUnsafe:
		slog.Warn("decisions may not be as durable as Remit promises", "cause", fault)
	default:
		return fmt.Errorf("%w; to start all the same, set nats_accept_unsafe", fault)
	}
	return nil
}
