package approvals_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/e2e/fakes"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSlacksSecretsAreReplacedWithNoRestart(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	secrets := map[string]string{"BOT_TOKEN": fakes.SlackBotToken, "APP_TOKEN": fakes.SlackAppToken, "SIGNING_SECRET": fakes.SlackSigningSecret}
	env := []string{testkit.NoEngine}
	for name := range secrets {
		testbed.Check(t, os.WriteFile(filepath.Join(folder, name), []byte("xapp-revoked\n"), 0o600))
		env = append(env, "REMIT_SLACK_"+name+"=", "REMIT_SLACK_"+name+"_FILE="+filepath.Join(folder, name))
	}
	f := startSlack(t, env...)
	testbed.Eventually(t, "Slack refuses the app token", func() bool { return strings.Contains(f.Output(), "check REMIT_SLACK_APP_TOKEN") })

	for name, secret := range secrets {
		testbed.Check(t, os.WriteFile(filepath.Join(folder, name), []byte(secret+"\n"), 0o600))
	}
	testbed.Eventually(t, "it has the new secrets", func() bool { return strings.Count(f.Output(), "is now in use") == len(secrets) })
	testbed.Eventually(t, "it connects", f.Connected)
	card := f.awaitCard(f.AskPending(1, "email", testkit.EmailArguments), "Approval needed")
	f.post(f.Click(card, "approve", "U1"))
	testkit.Equal(t, "the decision", f.AwaitDecision(1).Decision, api.Allow)
}
