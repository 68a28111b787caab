package slack

import (
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

func TestDiagnoseNeedsABotTokenOnlyIfThePolicyUsesSlack(t *testing.T) {
	if got := Diagnose(t.Context(), Settings{}, policy.New(&policy.Document{})); got != nil {
		t.Errorf("without Slack: got %+v", got)
	}
	usesSlack := &policy.Document{ApprovalPolicies: []policy.ApprovalPolicy{{Name: "default", SlackChannel: "C1"}}}
	got := Diagnose(t.Context(), Settings{}, policy.New(usesSlack))
	if len(got) != 1 || got[0].Status != api.SetupFailure || !strings.Contains(got[0].Fix, "REMIT_SLACK_BOT_TOKEN") {
		t.Errorf("with a channel: got %+v", got)
	}
}

func TestClicksNeedASigningSecretThatIsNoToken(t *testing.T) {
	for _, secret := range []string{"", "xoxb-pasted-here"} {
		got := Settings{SigningSecret: secret}.checkClicks(t.Context())
		if got.Status != api.SetupFailure || !strings.Contains(got.Fix, "REMIT_SLACK_SIGNING_SECRET") {
			t.Errorf("with the secret %q: got %+v", secret, got)
		}
	}
}
