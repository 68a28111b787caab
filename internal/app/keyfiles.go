package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// openKeyring reads all key files, and checks them against the fingerprints that are recorded with the log. It creates
// keys only while there is no log, so a missing file is never silently replaced by a new key.
func (p *process) openKeyring(ctx context.Context, js jetstream.JetStream) error {
	record, err := journal.ReadKeyring(ctx, js)
	if err != nil {
		return err
	}
	if record.ID == "" {
		if err := backup.CheckFinished(ctx, js); err != nil {
			return err
		}
		p.ring, err = keyring.Open(p.Keys)
		return err
	}
	p.ring, err = keyring.Read(p.Keys, keyring.Files()...)
	if err := errors.Join(err, record.Check(p.Keys, p.ring)); err != nil {
		return err
	}
	return journal.RecordKeyring(ctx, js, p.ring.Record())
}

// readServiceKeys reads the key files that the separately run service needs, and no others.
func (p *process) readServiceKeys() (err error) {
	p.ring, err = keyring.Read(p.Keys, cluster.KeysOf(p.onlyService)...)
	if err == nil && cluster.NeedsConsoleKey(p.onlyService) {
		p.consoleKey, err = keyring.ReadConsoleKey(p.Keys)
	}
	if file, ok := errors.AsType[*keyring.FileError](err); ok {
		return fmt.Errorf("%s %s; %s", file.Path, file.Fault, setupAdvice)
	}
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w; %s", err, setupAdvice)
	}
	return err
}

// ReplaceKeyFiles adds a new key to each of the named key files. Remit must be stopped. Each file keeps its earlier
// keys, unless lost is set, which says that the files are damaged or missing.
//
// The files are written before their fingerprints are recorded with the log. If the process crashes between the two,
// the next start accepts the new files. With lost keys it does not, and the replacement must be run again.
func ReplaceKeyFiles(ctx context.Context, settings *config.Settings, names []string, lost bool) error {
	return withProcess(settings, func(p *process) error { return p.replaceKeyFiles(ctx, names, lost) })
}

func (p *process) replaceKeyFiles(ctx context.Context, names []string, lost bool) error {
	if p.usesEmbeddedNATS() {
		if _, err := os.Stat(p.natsFolder()); err != nil {
			return fmt.Errorf("there is no log (%w); give the --data or the --nats-url that Remit runs with", err)
		}
		if err := p.lockDataFolder(); err != nil {
			return fmt.Errorf("%w; stop it first", err)
		}
	}
	js, err := p.connectForMaintenance()
	if err != nil {
		return err
	}
	record, err := journal.ReadKeyring(ctx, js)
	if err := errors.Join(err, backup.CheckFinished(ctx, js)); err != nil {
		return err
	}
	if record.ID == "" {
		return errors.New("there is no log, so nothing depends on the key files: delete one to get a new key")
	}
	ring, err := record.Replace(p.Keys, names, lost)
	if err != nil {
		return err
	}
	for _, name := range names {
		if lost {
			if err := renameDamaged(filepath.Join(p.Keys, name)); err != nil {
				return err
			}
		}
		if err := ring.Save(p.Keys, name); err != nil {
			return err
		}
	}
	return journal.RecordKeyring(ctx, js, ring.Record())
}

// renameDamaged moves a damaged key file out of the way, if it exists. It is kept because it may still hold most of a key.
func renameDamaged(path string) error {
	err := os.Rename(path, ident.New(path+".damaged-"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
