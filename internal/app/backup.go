package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/app/backup"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

// BackupOptions says where a backup is written, and who can decrypt it.
type BackupOptions struct {
	// Path is the file to create. It must not exist, and appears only once it is complete.
	Path string
	// Stream, if it is set, receives the backup instead of a file.
	Stream io.Writer
	// Recipients are public keys of age or SSH. Without any, the backup is not encrypted.
	Recipients []string
}

// Backup copies the log, the payloads and every key. Remit may be running or stopped.
func Backup(ctx context.Context, settings *config.Settings, options BackupOptions) (summary backup.Summary, err error) {
	err = withProcess(settings, func(p *process) (err error) {
		summary, err = p.backup(ctx, options)
		return err
	})
	return summary, err
}

func (p *process) backup(ctx context.Context, options BackupOptions) (backup.Summary, error) {
	var summary backup.Summary
	recipients, err := backup.ParseRecipients(options.Recipients)
	if err != nil {
		return summary, err
	}
	js, err := p.connectForBackup()
	if err != nil {
		return summary, err
	}
	if err := p.checkBeforeBackup(ctx, js); err != nil {
		return summary, fmt.Errorf("no backup was made: %w", err)
	}
	write := func(to io.Writer) error {
		return backup.Encrypt(to, recipients, func(to io.Writer) (err error) {
			summary, err = backup.Write(ctx, js, p.keyPaths(), to)
			return err
		})
	}
	if options.Stream != nil {
		err = write(options.Stream)
	} else {
		err = durable.WriteNew(options.Path, write)
	}
	if err != nil {
		return summary, fmt.Errorf("no backup was made: %w", err)
	}
	return summary, nil
}

func (p *process) keyPaths() backup.KeyPaths {
	return backup.KeyPaths{Folder: p.Keys, RootKey: p.RootKeyFile}
}

// connectForBackup reaches the log wherever it is: on external servers, in the embedded server of a running Remit, or in
// the data folder of a stopped one, for which it starts the embedded server itself.
func (p *process) connectForBackup() (jetstream.JetStream, error) {
	if !p.usesEmbeddedNATS() {
		return p.connectForMaintenance()
	}
	if _, err := os.Stat(p.natsFolder()); err != nil {
		return nil, fmt.Errorf("there is no log to back up (%w); give the --data or the --nats-url that Remit runs with", err)
	}
	err := p.lockDataFolder()
	if err == nil {
		return p.connectForMaintenance()
	}
	if !errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, err
	}
	conn, err := p.dialRunningRemit()
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(maintenanceTimeout))
}

// checkBeforeBackup refuses a stopped Remit's log if it has lost commits, because a backup of it would look complete.
// A running Remit has made this check itself when it started.
func (p *process) checkBeforeBackup(ctx context.Context, js jetstream.JetStream) error {
	if p.embeddedNATS == nil {
		return nil
	}
	log, err := journal.Find(ctx, js, nil)
	if errors.Is(err, journal.ErrMissing) {
		return nil // backup.Write reports this
	}
	if err != nil {
		return err
	}
	if err := recovery.CheckFinished(p.Data); err != nil {
		return err
	}
	if err := p.openWatermarks(ctx); err != nil {
		return err
	}
	log.UseWatermarks(p.marks, p.revocations)
	return log.CheckRecent(ctx)
}

// RestoreOptions names a backup, and says what is known of the time after it was taken.
type RestoreOptions struct {
	Path string
	// IdentityFiles hold the private keys with which to decrypt the backup.
	IdentityFiles []string
	// NothingLost is the operator's statement that nothing was decided after the backup, as in a planned move.
	NothingLost bool
	// OldDataFolder, if it is set, is what is left of the lost data folder. Its revocations are applied again.
	OldDataFolder string
}

// Restored describes a finished restore.
type Restored struct {
	backup.Summary
	// Loss says what was done about the time after the backup. It is nil if nothing was lost.
	Loss *recovery.Report `json:"loss,omitzero"`
}

// Restore checks a backup from end to end, and then fills a data folder or external servers that have no log.
// After a failure it can be run again.
func Restore(ctx context.Context, settings *config.Settings, options RestoreOptions) (restored Restored, err error) {
	err = withProcess(settings, func(p *process) error {
		identities, err := backup.ReadIdentities(options.IdentityFiles)
		if err != nil {
			return err
		}
		file, err := backup.Open(ctx, options.Path, identities...)
		if err != nil {
			return err
		}
		defer file.Close()
		restored.Summary = file.Summary()
		restored.Loss, err = p.restore(ctx, file, options)
		return err
	})
	return restored, err
}

func (p *process) restore(ctx context.Context, file *backup.File, options RestoreOptions) (*recovery.Report, error) {
	// The keys are checked first, so that a refusal leaves no NATS store behind in the data folder.
	if err := file.CheckKeys(p.keyPaths()); err != nil {
		return nil, err
	}
	target := backup.Target{Replicas: p.NATSReplicas, Keys: p.keyPaths(), NothingLost: options.NothingLost}
	if err := addLostLogRecords(&target, p.Data); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if options.OldDataFolder != "" {
		if err := addLostLogRecords(&target, options.OldDataFolder); err != nil {
			return nil, fmt.Errorf("--old-data names no data folder with a record of its log: %w", err)
		}
	}
	if p.usesEmbeddedNATS() {
		if err := p.lockDataFolder(); err != nil {
			return nil, err
		}
	}
	js, err := p.connectForMaintenance()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(p.Data, watermark.FileName)); err == nil {
		if err := p.openWatermarks(ctx); err != nil {
			return nil, err
		}
	}
	target.JetStream = js
	target.Marks = p.marks
	return file.Restore(ctx, target)
}

// addLostLogRecords adds to target what a data folder has recorded about its log: the last position and the
// revocations. It returns fs.ErrNotExist if the folder has neither.
func addLostLogRecords(target *backup.Target, folder string) error {
	revocations, err := watermark.ReadRevocations(folder)
	if err != nil {
		return err
	}
	target.Revocations = append(target.Revocations, revocations...)
	reached, err := watermark.ReadReached(folder)
	target.Reached = max(target.Reached, reached)
	if errors.Is(err, fs.ErrNotExist) && revocations != nil {
		return nil
	}
	return err
}
