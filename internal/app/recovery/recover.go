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

// ErrNothingLost is the answer of a recovery that finds nothing to do.
var ErrNothingLost = errors.New("no loss shows from here, so nothing was changed")

// ErrAllLost is the answer of a recovery that would keep nothing, as in the old data folder of a Remit that has moved.
var ErrAllLost = errors.New("nothing of the log is left here; restore a backup, or add --force to go on with an empty log")

// Target is the Remit that is recovered.
type Target struct {
	JetStream jetstream.JetStream
	// Folder is its data folder.
	Folder      string
	Marks       *watermark.File
	Revocations *watermark.Revocations
	// OpenLog opens the log under its keys. It is not called while an earlier recovery is unfinished.
	OpenLog func(context.Context) (*journal.Journal, error)
	// OpenVaults opens the other streams.
	OpenVaults func(context.Context) ([]*payloads.Vault, error)
}

// findings is what a recovery has learnt of the log before it changes it.
type findings struct {
	Config jetstream.StreamConfig `json:"config"`
	Report Report                 `json:"report"`
}

// Recover keeps the log as far as it verifies, and records the loss of the rest. With force it records one even if none shows.
// After a failure it can be run again.
func Recover(ctx context.Context, site Target, force bool) (Report, error) {
	log, found, err := site.findLoss(ctx, force)
	if err != nil {
		return Report{}, err
	}
	if log == nil {
		if log, found, err = site.restoreCopy(ctx); err != nil {
			return Report{}, err
		}
	}
	revocations, err := watermark.ReadRevocations(site.Folder)
	if err != nil {
		return Report{}, err
	}
	report, err := Record(ctx, log, Loss{Cause: Damage, Report: found.Report, Revocations: revocations})
	if err != nil {
		return Report{}, err
	}
	if err := log.Reopen(ctx, found.Config, NewID(found.Config.Metadata[journal.RecoveryMetadata], site.Marks)); err != nil {
		return Report{}, err
	}
	if err := os.Remove(copyPath(site.Folder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Report{}, err
	}
	return report, durable.SyncDir(site.Folder)
}

// findLoss returns the log if the loss can be appended to it as it is. Otherwise what verifies is in the copy.
func (s Target) findLoss(ctx context.Context, force bool) (log *journal.Journal, found findings, err error) {
	if hasCopy(s.Folder) {
		return nil, found, nil
	}
	if log, err = s.OpenLog(ctx); err != nil {
		return nil, found, err
	}
	log.KeepMarks(s.Marks, s.Revocations)
	found.Config = log.Config()
	report := &found.Report
	if report.Streams, err = s.mendVaults(ctx); err != nil {
		return nil, found, err
	}
	last, err := s.survey(ctx, log, report)
	if err != nil {
		return nil, found, err
	}
	fault := log.CheckWhole(ctx)
	if _, damaged := errors.AsType[*events.Damage](fault); fault != nil && !damaged {
		return nil, found, fault
	}
	report.Reached = max(log.Reached(), last)
	report.LogIsWhole = fault == nil && report.Kept == last && !force
	switch {
	case report.LogIsWhole && report.Streams == nil:
		return nil, found, ErrNothingLost
	case report.Kept == 0 && !force:
		return nil, found, ErrAllLost
	case report.Kept < last:
		return nil, found, s.writeCopy(ctx, log, found)
	default:
		log, err = journal.Find(ctx, s.JetStream, nil) // without the marks, which would refuse the append
		return log, found, err
	}
}

func (s Target) mendVaults(ctx context.Context) (lost []string, err error) {
	vaults, err := s.OpenVaults(ctx)
	if err != nil {
		return nil, err
	}
	for _, vault := range vaults {
		vault.KeepMarks(s.Marks, false)
		err := vault.CheckWhole(ctx)
		if _, isLoss := errors.AsType[*payloads.Loss](err); isLoss {
			lost, err = append(lost, vault.Name()), vault.Mend(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("check the stream %s: %w", vault.Name(), err)
		}
	}
	return lost, nil
}

// survey finds how far the log verifies. It sets aside the commits after that, and keeps the revocations in them.
func (s Target) survey(ctx context.Context, log *journal.Journal, report *Report) (last uint64, err error) {
	var aside *os.File
	verifier := events.NewVerifier()
	last, err = log.Salvage(ctx, func(commit *events.Commit) (err error) {
		if aside == nil && commit.CheckWriter() == nil && verifier.Add(commit) == nil {
			return nil
		}
		if aside == nil {
			report.SetAside = filepath.Join(s.Folder, "set-aside-"+time.Now().UTC().Format("20060102T150405")+".jsonl")
			if aside, err = os.OpenFile(report.SetAside, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600); err != nil {
				return err
			}
		}
		_ = s.Revocations.Keep(commit) // one that cannot be decoded has none to give
		_, err = aside.Write(events.ExportLine(commit))
		return err
	})
	if report.Kept = verifier.Size(); aside != nil {
		err = errors.Join(err, aside.Sync(), aside.Close())
	}
	return last, err
}
