package approval

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// answer records an agent's answer to the last question about one of its intents. An identical retry succeeds and
// records nothing.
func (svc *approvalService) answer(ctx context.Context, by commands.By[api.Answer]) (api.Answered, error) {
	text := by.Input.Text
	if err := checkRequiredText("text", text); err != nil {
		return api.Answered{}, err
	}
	intent := events.IntentKey{KeyID: by.KeyID, IntentID: by.Input.IntentID}
	digest := func(earlier, tenant string) string {
		return svc.Digester.DigestLike(earlier, tenant, sha256.Sum256([]byte(text)))
	}

	// The answer is checked before it is stored, so that one which is refused leaves nothing in the payload store.
	v, err := runner.Read(ctx, svc.Runner, func(s *state, now time.Time) (*view, error) {
		a, _, err := s.checkAnswer(intent, digest, now)
		if err != nil {
			return nil, err
		}
		return s.view(a, now), nil
	})
	if err != nil {
		return api.Answered{}, err
	}
	answered := api.Answered{IntentID: intent.IntentID, ApprovalID: v.ApprovalID}
	if v.lastQuestion().answer != nil {
		return answered, nil
	}
	ref, err := svc.storeText(ctx, v, payloads.Comment, text)
	if err != nil {
		return answered, err
	}

	return answered, svc.Do(ctx, func(s *state, now time.Time) ([]events.Data, error) {
		a, isRetry, err := s.checkAnswer(intent, digest, now)
		if err != nil {
			return nil, err
		}
		// While the text was being stored, a concurrent retry may have been recorded, and another question asked.
		if isRetry || a.lastQuestion().asked != v.lastQuestion().asked {
			return nil, nil
		}
		return []events.Data{&events.ApprovalAnswered{ApprovalRef: a.ApprovalRef, TextRef: ref, TextDigest: digest("", a.Tenant)}}, nil
	})
}
