package mcpproxy

import (
	"testing"

	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestOnlyTheProcessWhoseCredentialHasChangedIsReplaced(t *testing.T) {
	values := map[string]string{"REMIT_SECRET_KEY__ACME": "first", "REMIT_SECRET_KEY__GLOBEX": "other"}
	pool := newTestPool(t, "")
	pool.getenv = func(variable string) string { return values[variable] }
	server := policy.MCPServer{ServerID: "per-tenant", Credentials: []string{"key"}, CredentialPerTenant: true}
	registry := catalog.Snapshot{Policy: policy.New(&policy.Document{MCPServers: []policy.MCPServer{server}})}
	get := func(tenant string) *upstream {
		u, obstacle := pool.get(new(policy.Policy), &server, owner{tenant: tenant})
		if obstacle != nil {
			t.Fatal(obstacle.Message)
		}
		return u
	}
	acme, globex := get("acme"), get("globex")
	release := acme.acquire()
	defer release()

	values["REMIT_SECRET_KEY__ACME"] = "second"
	pool.sweep(registry)
	if get("acme") == acme || get("globex") != globex {
		t.Error("acme's process must be replaced, and globex's kept")
	}
	if len(pool.retired) != 1 {
		t.Error("the old process was stopped during its call")
	}
}
