package models_test

import (
	"testing"
	"time"

	"github.com/remit-gateway/remit/e2e/testkit"
)

func TestExecRunsAnyProgramWithTheSDKsVariables(t *testing.T) {
	t.Parallel()
	f := startProxy(t, "")
	const program = `curl -sf "$OPENAI_BASE_URL/responses" -H "Authorization: Bearer $OPENAI_API_KEY" -d "$(cat)"; exit 7`
	stdout, stderr, err := f.TryCLI(`{"model":"gpt","input":"Hi"}`, "exec", "--tenant", "globex", "--role", "bot", "sh", "-c", program)
	testkit.Equal(t, "the error", err.Error(), "exit status 7")
	testkit.Equal(t, "its output is the program's alone", testkit.Decode[struct{ Status string }](stdout).Status, "completed")
	key := f.LastKey()
	testkit.Contains(t, stderr, "1 allowed, 0 denied. Cost $0.19 ", "/console/run?id="+key.RunID+"&tenant=globex")
	testkit.Equal(t, "the key", key.Status+" "+key.User, "revoked admin")
	testkit.Equal(t, "its lifetime", key.ExpiresAt.Sub(key.CreatedAt).Round(time.Minute), 24*time.Hour)
}
