package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// ErrNothingLost is returned by a recovery that finds no loss.
var ErrNothingLost = errors.New("no loss shows from here, so nothing was changed")

// ErrAllLost is returned by a recovery that would keep no commit at all, as in the old data folder of a Remit that has
// moved.
var ErrAllLost = errors.New("nothing of the log is left here; restore a backup, or add --force to go on with an empty log")

// Target is the installation to recover.
type Target struct {
	JetStream jetstream.JetStream
	// Folder is the data folder.
	Folder      string
	Marks       *watermark.File
	Revocations *watermark.Revocations
	// OpenLog opens the log and checks its keys. It is not called while an earlier recovery is unfinished.
	OpenLog func(context.Context) (*journal.Journal, error)
	// OpenVaults opens the other streams.
	OpenVaults func(context.Context) ([]*payloads.Vault, error)
}

// findings is what a recovery has learnt about the log before changing it.
type findings struct {
	Config jetstream.StreamConfig `json:"config"`
	Report Report                 `json:"report"`
}

// Recover keeps the log as far as it verifies, and records the loss of the rest. With force it records a loss even if
// it finds none. After a failure it can be run again.
func Recover(ctx context.Context, target Target, force bool) (Report, error) {
	log, found, err := target.findLoss(ctx, force)
	if err != nil {
		return Report{}, err
	}
	if log == nil {
		log, found, err = target.restoreCopy(ctx)
		if err != nil {
			return Report{}, err
		}
	}
	revocations, err := watermark.ReadRevocations(target.Folder)
	if err != nil {
		return Report{}, err
	}
	report, err := Record(ctx, log, Loss{Cause: Damage, Report: found.Report, Revocations: revocations})
	if err != nil {
		return Report{}, err
	}
	if err := log.Reopen(ctx, found.Config, NewID(found.Config.Metadata[journal.RecoveryMetadata], target.Marks)); err != nil {
		return Report{}, err
	}
	if err := os.Remove(copyPath(target.Folder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Report{}, err
	}
	return report, durable.SyncDir(target.Folder)
}

// findLoss examines the log and the other streams. If the log only lacks commits at its end, it returns the log, to
// which the loss can be appended. If the damage is in the middle, it writes the commits that verify to the copy (see
// copy.go), and returns a nil log. It also returns a nil log if an earlier run has left a copy.
func (t Target) findLoss(ctx context.Context, force bool) (log *journal.Journal, found findings, err error) {
	if hasCopy(t.Folder) {
		return nil, found, nil
	}
	log, err = t.OpenLog(ctx)
	if err != nil {
		return nil, found, err
	}
	log.UseWatermarks(t.Marks, t.Revocations)
	found.Config = log.Config()
	report := &found.Report
	report.Streams, err = t.repairVaults(ctx)
	if err != nil {
		return nil, found, err
	}
	last, err := t.scanLog(ctx, log, report)
	if err != nil {
		return nil, found, err
	}
	checkErr := log.CheckComplete(ctx)
	if _, damaged := errors.AsType[*events.Damage](checkErr); checkErr != nil && !damaged {
		return nil, found, checkErr
	}
	report.Reached = max(log.Reached(), last)
	report.LogIsWhole = checkErr == nil && report.Kept == last && !force
	switch {
	case report.LogIsWhole && report.Streams == nil:
		return nil, found, ErrNothingLost
	case report.Kept == 0 && !force:
		return nil, found, ErrAllLost
	case report.Kept < last:
		return nil, found, t.writeCopy(ctx, log, found)
	default:
		log, err = journal.Find(ctx, t.JetStream, nil) // this handle has no watermarks, which would refuse the append
		return log, found, err
	}
}

// repairVaults makes each encrypted stream that has lost entries usable again, and returns the names of those streams.
func (t Target) repairVaults(ctx context.Context) (lost []string, err error) {
	vaults, err := t.OpenVaults(ctx)
	if err != nil {
		return nil, err
	}
	for _, vault := range vaults {
		vault.UseWatermarks(t.Marks, false)
		err := vault.CheckComplete(ctx)
		if _, isLoss := errors.AsType[*payloads.Loss](err); isLoss {
			lost = append(lost, vault.Name())
			err = vault.Repair(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("check the stream %s: %w", vault.Name(), err)
		}
	}
	return lost, nil
}

// scanLog sets report.Kept to the last position up to which the log verifies, and returns the last position in the
// stream. It writes the readable commits after the damage to a file for the operator, and saves the revocations in
// them.
func (t Target) scanLog(ctx context.Context, log *journal.Journal, report *Report) (last uint64, err error) {
	var aside *os.File // created at the first commit that does not verify
	verifier := events.NewVerifier()
	last, err = log.Salvage(ctx, func(commit *events.Commit) (err error) {
		if aside == nil && commit.CheckWriter() == nil && verifier.Add(commit) == nil {
			return nil
		}
		if aside == nil {
			report.SetAside = filepath.Join(t.Folder, "set-aside-"+time.Now().UTC().Format("20060102T150405")+".jsonl")
			aside, err = os.OpenFile(report.SetAside, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
			if err != nil {
				return err
			}
		}
		_ = t.Revocations.Keep(commit) // a commit that cannot be decoded has no revocation to save
		_, err = aside.Write(events.ExportLine(commit))
		return err
	})
	report.Kept = verifier.Size()
	if aside != nil {
		err = errors.Join(err, aside.Sync(), aside.Close())
	}
	return last, err
}
