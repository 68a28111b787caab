package models_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAModelAndAnMCPServerGetAChangedSecretWithNoRestart(t *testing.T) {
	provider := fakes.NewProvider()
	t.Cleanup(provider.Close)
	path := filepath.Join(t.TempDir(), "secret")
	testbed.Check(t, os.WriteFile(path, []byte("sk-about-to-be-replaced\n"), 0o600))
	f := testkit.StartMCPUnregistered(t, testkit.NoEngine, "REMIT_SECRET_SHARED__ACME_FILE="+path)
	f.Register("auth: bearer, credential: shared, credential_per_tenant: true, url: " + f.Upstream.URL)
	f.Pin("read", "")
	tokenAtServer := func() string {
		f.Call("files__read", "{}")
		calls := f.Upstream.Received("tools/call")
		return calls[len(calls)-1].Header.Get("Authorization")
	}
	testkit.Equal(t, "the first token", tokenAtServer(), "Bearer sk-about-to-be-replaced")

	testbed.Check(t, os.WriteFile(path, []byte(fakes.ProviderKey+"\n"), 0o600))
	testbed.Eventually(t, "the server gets the new token", func() bool { return tokenAtServer() == "Bearer "+fakes.ProviderKey })

	f.Apply(strings.NewReplacer("URL", provider.URL, "credential: llm", "credential: shared").Replace(proxyPolicy))
	body := `{"model":"own","messages":[{"role":"user","content":"Hi"}]}`
	testkit.Equal(t, "a model call", f.Status(f.NewBot().Secret, "POST /openai/v1/chat/completions", body), 200)
	testkit.Equal(t, "a secret is printed", strings.Contains(f.Output(), "sk-"), false)
}
