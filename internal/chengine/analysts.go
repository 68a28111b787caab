package chengine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/ident"
)

// TenantAnalyst gives the user who reads one tenant's rows alone. Its password follows from AnalystUser's, so none is stored.
func TenantAnalyst(analystPassword, tenant string) (user, password string) {
	mac := hmac.New(sha256.New, []byte(analystPassword))
	mac.Write([]byte(tenant))
	return AnalystUser + "-" + tenant, hex.EncodeToString(mac.Sum(nil)[:16])
}

// signIn reports whether a password is right. The engine learns of a tenant's analyst when they first give theirs.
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
	if !ofTenant || slices.Contains(e.tenants, tenant) {
		return true, nil
	}
	tenants := append(slices.Clip(e.tenants), tenant)
	if err := e.writeUsers(tenants); err != nil {
		return true, err
	}
	if err = e.reloadUsers(ctx); err == nil {
		e.tenants = tenants
	}
	return true, err
}

func (e *Engine) reloadUsers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.WriterDSN(), strings.NewReader("SYSTEM RELOAD USERS"))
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
