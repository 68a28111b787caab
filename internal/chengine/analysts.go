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

	"github.com/remit-gateway/remit/internal/ident"
)

// TenantAnalyst gives the user who reads one tenant's rows alone. Its password follows from AnalystUser's, so none is stored.
func TenantAnalyst(analystPassword, tenant string) (user, password string) {
	mac := hmac.New(sha256.New, []byte(analystPassword))
	mac.Write([]byte(tenant))
	return AnalystUser + "-" + tenant, hex.EncodeToString(mac.Sum(nil)[:16])
}

// signIn reports whether a password is right. The engine reads its users only as it starts,
// so it is restarted when a tenant's analyst first gives theirs.
func (e *Engine) signIn(ctx context.Context, user, password string) (known bool, err error) {
	expected := e.analystPassword
	tenant, ofTenant := strings.CutPrefix(user, AnalystUser+"-")
	if ofTenant {
		_, expected = TenantAnalyst(e.analystPassword, tenant)
	}
	if (user != AnalystUser && (!ofTenant || !ident.IsTenant(tenant))) || password == "" || !hmac.Equal([]byte(password), []byte(expected)) {
		return false, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !ofTenant || slices.Contains(e.tenants(), tenant) {
		return true, nil
	}
	if err := os.MkdirAll(filepath.Join(e.dir, tenantsFolder, tenant), 0o700); err != nil {
		return true, err
	}
	if stop := e.stopChild.Load(); stop != nil {
		(*stop)()
	}
	return true, backoff.Retry(func() error { return e.admits(ctx, user, password) },
		backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(100*time.Millisecond), 300), ctx))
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

func (e *Engine) admits(ctx context.Context, user, password string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.dsn(user, password), strings.NewReader("SELECT 1"))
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
