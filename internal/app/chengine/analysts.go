package chengine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/ident"
)

const (
	// tenantPrefix and a tenant's id make the name of that tenant's analyst.
	tenantPrefix = AnalystUser + "-"
	// addTenantTimeout limits how long a tenant's first query waits for the child to accept its user.
	addTenantTimeout = 30 * time.Second
)

// TenantAnalyst returns the credentials of the user who can read only one tenant's rows. The password is derived from
// AnalystUser's, so it need not be stored.
func TenantAnalyst(analystPassword, tenant string) (user, password string) {
	mac := hmac.New(sha256.New, []byte(analystPassword))
	mac.Write([]byte(tenant))
	return tenantPrefix + tenant, hex.EncodeToString(mac.Sum(nil)[:16])
}

// authenticate reports whether the credentials are those of AnalystUser or of a tenant's analyst.
func (e *Engine) authenticate(user, password string) bool {
	var expected string
	tenant, isTenantUser := strings.CutPrefix(user, tenantPrefix)
	switch {
	case user == AnalystUser:
		expected = e.analystPassword
	case isTenantUser && ident.IsTenant(tenant):
		_, expected = TenantAnalyst(e.analystPassword, tenant)
	default:
		return false
	}
	return password != "" && hmac.Equal([]byte(password), []byte(expected))
}

// queueOf returns an authenticated analyst's queue. For a tenant's analyst who has none yet, it first makes sure that
// the child knows that user.
func (e *Engine) queueOf(ctx context.Context, user string) (*queue, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queues[user] == nil {
		if err := e.addTenant(ctx, strings.TrimPrefix(user, tenantPrefix)); err != nil {
			return nil, err
		}
		e.queues[user] = newQueue(tenantLimits, e.tenantSlots)
	}
	return e.queues[user], nil
}

// addTenant returns once the child accepts a tenant's analyst. The child reads its users only when it starts, so for a
// tenant that is new it is restarted.
func (e *Engine) addTenant(ctx context.Context, tenant string) error {
	if !slices.Contains(e.tenants(), tenant) {
		// Wait for the projection's check to end. It would take a restart for a crash on damaged files.
		if _, err := e.beginRead(ctx); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(e.dir, tenantsFolder, tenant), 0o700); err != nil {
			return err
		}
		e.restart()
	}
	ctx, cancel := context.WithTimeout(ctx, addTenantTimeout)
	defer cancel()
	if e.Err() != nil || !e.awaitUser(ctx, tenantPrefix+tenant) {
		return errNotRunning
	}
	return nil
}

// tenants lists the tenants whose analysts have ever signed in.
func (e *Engine) tenants() []string {
	entries, _ := os.ReadDir(filepath.Join(e.dir, tenantsFolder)) // The folder does not exist until the first one has.
	var tenants []string
	for _, entry := range entries {
		if ident.IsTenant(entry.Name()) {
			tenants = append(tenants, entry.Name())
		}
	}
	return tenants
}
