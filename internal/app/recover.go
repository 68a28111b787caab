package app

import (
	"context"
	"fmt"
	"os"

	"github.com/remit-gateway/remit/internal/app/cluster"
	"github.com/remit-gateway/remit/internal/app/config"
	"github.com/remit-gateway/remit/internal/app/recovery"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
)

// Recover keeps the log as far as it verifies, and records the loss of the rest. Remit must be stopped. It returns
// recovery.ErrNothingLost if it finds no loss, unless force is set.
func Recover(ctx context.Context, settings *config.Settings, force bool) (report recovery.Report, err error) {
	err = withProcess(settings, func(p *process) (err error) {
		report, err = p.recoverLog(ctx, force)
		return err
	})
	return report, err
}

func (p *process) recoverLog(ctx context.Context, force bool) (recovery.Report, error) {
	if _, err := os.Stat(p.Keys); err != nil {
		return recovery.Report{}, fmt.Errorf("there are no keys to recover with (%w); give the settings that Remit runs with", err)
	}
	if err := p.openDataFolder(); err != nil {
		return recovery.Report{}, err
	}
	js, err := p.connectForMaintenance()
	if err != nil {
		return recovery.Report{}, err
	}
	if err := p.openWatermarks(ctx); err != nil {
		return recovery.Report{}, err
	}
	target := recovery.Target{
		JetStream:   js,
		Folder:      p.Data,
		Marks:       p.marks,
		Revocations: p.revocations,
		OpenLog:     func(ctx context.Context) (*journal.Journal, error) { return p.openLog(ctx, js) },
		OpenVaults: func(ctx context.Context) ([]*payloads.Vault, error) {
			err := p.openVaults(ctx, js, cluster.Services())
			return p.vaults(), err
		},
	}
	report, err := recovery.Recover(ctx, target, force)
	if err != nil {
		return report, err
	}
	// A snapshot may include events that the log no longer has.
	return report, os.RemoveAll(p.snapshotsFolder())
}
