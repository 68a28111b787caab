package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"

	"github.com/remit-gateway/remit/internal/app/chengine"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
)

// startClickHouse runs the embedded engine until the process closes, and opens the port at which analysts reach it.
func (p *process) startClickHouse(ctx context.Context) (*chengine.Engine, error) {
	password, err := keyring.CheckedSecret(analystPasswordPath(p.Data), rand.Text)
	if err != nil {
		return nil, err
	}
	engine, err := chengine.New(p.clickHouseLibrary(), p.clickHouseFolder(), password)
	if err != nil {
		return nil, err
	}
	p.background(ctx, engine.Run)
	return engine, p.serveAuxiliary(ctx, "clickhouse", p.ClickHouseListen, engine.AnalystHandler())
}

func (p *process) clickHouseLibrary() string {
	return cmp.Or(p.ClickHouseLibrary, chengine.DefaultLibrary())
}

// TenantAnalyst returns the user of the embedded ClickHouse who sees only one tenant's rows, and that user's password.
// The password is derived from the general analyst's, which is in the data folder, so Remit need not be running.
func TenantAnalyst(dataFolder, tenant string) (user, password string, err error) {
	general, err := os.ReadFile(analystPasswordPath(dataFolder))
	if err != nil {
		return "", "", err
	}
	user, password = chengine.TenantAnalyst(strings.TrimSpace(string(general)), tenant)
	return user, password, nil
}
