package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/watermark"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// openWatermarks opens the data folder's record of the positions that the streams have reached, and its copy of every
// revocation. A second call does nothing.
func (p *process) openWatermarks(ctx context.Context) (err error) {
	if p.marks != nil {
		return nil
	}
	if err := os.MkdirAll(p.Data, 0o700); err != nil {
		return err
	}
	p.revocations, err = watermark.OpenRevocations(p.Data)
	if err != nil {
		return err
	}
	p.marks, err = watermark.Open(p.Data)
	if err != nil {
		return fmt.Errorf("open the record of how far the log has got: %w", err)
	}
	p.onClose(func() { _ = p.marks.Close() })
	p.background(ctx, p.marks.KeepSynced)
	return nil
}

// checkNothingLost fails if a stream ends before its watermark, which NATS itself would not report. From here on, the
// streams advance their watermarks as they grow.
func (p *process) checkNothingLost(ctx context.Context) error {
	if err := p.openWatermarks(ctx); err != nil {
		return err
	}
	p.platform.Log.UseWatermarks(p.marks, p.revocations)
	for _, vault := range p.vaults() {
		vault.UseWatermarks(p.marks, p.usesEmbeddedNATS())
	}

	// External servers may be electing a leader, so any error of theirs other than a loss is retried.
	ctx, cancel := context.WithTimeout(ctx, 2*natsStartTimeout)
	defer cancel()
	retries := backoff.NewExponentialBackOff(backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(natsStartTimeout))
	return backoff.Retry(func() error {
		err := p.checkStreams(ctx)
		if p.usesEmbeddedNATS() || isLoss(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(retries, ctx))
}

func (p *process) checkStreams(ctx context.Context) error {
	if err := p.platform.Log.CheckRecent(ctx); err != nil {
		return err
	}
	for _, vault := range p.vaults() {
		if err := vault.CheckComplete(ctx); err != nil {
			return err
		}
	}
	return nil
}

// isLoss reports whether err says that the log or an encrypted stream has lost something.
func isLoss(err error) bool {
	_, logLost := errors.AsType[*events.Damage](err)
	_, vaultLost := errors.AsType[*payloads.Loss](err)
	return logLost || vaultLost
}

// addRecoveryAdvice adds the operator's options to an error about a loss. It returns any other error unchanged.
func (p *process) addRecoveryAdvice(err error) error {
	if !isLoss(err) {
		return err
	}
	command := "`remit recover`"
	if p.isOneService() {
		command = "`remit recover --force`, with every service stopped,"
	}
	return fmt.Errorf("%w. Remit does not go on as if nothing were lost: run %s to go on from what is left, "+
		"or move nats/ out of the data folder and run `remit restore` with a backup", err, command)
}
