package chengine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/remit-gateway/remit/internal/domain/ident"
)

const tenantPrefix = AnalystUser + "-"

// TenantAnalyst gives the user who reads one tenant's rows alone. Its password follows from AnalystUser's, so none is stored.
func TenantAnalyst(analystPassword, tenant string) (user, password string) {
	mac := hmac.New(sha256.New, []byte(analystPassword))
	mac.Write([]byte(tenant))
	return tenantPrefix + tenant, hex.EncodeToString(mac.Sum(nil)[:16])
}

// signIn returns an analyst's queue, or nil if the password is wrong.
func (e *Engine) signIn(ctx context.Context, user, password string) (*queue, error) {
	expected := e.analystPassword
	tenant, ofTenant := strings.CutPrefix(user, tenantPrefix)
	if ofTenant {
		_, expected = TenantAnalyst(e.analystPassword, tenant)
	}
	if (user != AnalystUser && (!ofTenant || !ident.IsTenant(tenant))) || password == "" || !hmac.Equal([]byte(password), []byte(expected)) {
		return nil, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queues[user] == nil {
		if err := e.addTenant(ctx, tenant); err != nil {
			return nil, err
		}
		e.queues[user] = newQueue(tenantLimits, e.tenantQueries)
	}
	return e.queues[user], nil
}

// addTenant restarts the engine if it does not know a tenant's analyst, since it reads its users only as it starts.
func (e *Engine) addTenant(ctx context.Context, tenant string) error {
	if !slices.Contains(e.tenants(), tenant) {
		// A restart in the middle of the projection's check would pass for a crash.
		if _, err := e.beginRead(ctx); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(e.dir, tenantsFolder, tenant), 0o700); err != nil {
			return err
		}
		e.restart()
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if e.Fault() != nil || !e.awaitUser(ctx, tenantPrefix+tenant) {
		return errNotRunning
	}
	return nil
}

// awaitUser reports whether the engine answers a user before the context ends.
func (e *Engine) awaitUser(ctx context.Context, user string) bool {
	return backoff.Retry(func() error { return e.admits(ctx, user) }, backoff.WithContext(backoff.NewConstantBackOff(50*time.Millisecond), ctx)) == nil
}

// tenantsFolder has an entry for each tenant whose analyst has ever signed in.
const tenantsFolder = "analysts"

func (e *Engine) tenants() (tenants []string) {
	entries, _ := os.ReadDir(filepath.Join(e.dir, tenantsFolder)) // there may be none yet
	for _, entry := range entries {
		if ident.IsTenant(entry.Name()) {
			tenants = append(tenants, entry.Name())
		}
	}
	return tenants
}

func (e *Engine) admits(ctx context.Context, user string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.dsn(user, e.readerPassword), strings.NewReader("SELECT 1"))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the engine answered %s", response.Status)
	}
	return nil
}
