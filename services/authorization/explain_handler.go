package authorization

import (
	"context"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// explain judges a call that nobody has made. It appends no event, stores no arguments and counts no decision.
func (a *authorization) explain(ctx context.Context, by commands.By[api.ExplainRequest]) (commands.ExplainedJudgement, error) {
	request, err := parseExplained(&by.Input, ident.New("explain_"))
	if err != nil {
		return commands.ExplainedJudgement{}, err
	}
	var inFull bool
	e, err := runner.Read(ctx, a.Runner, func(s *state, now time.Time) (*evaluation, error) {
		asker, err := s.ActiveKey(by.KeyID, now)
		if err != nil {
			return nil, err
		}
		inFull = s.ExplainsOthers(asker)
		key, err := s.explainedKey(asker, &by.Input)
		return &evaluation{Snapshot: s.Snapshot, key: key, request: request, now: now}, err
	})
	if err != nil {
		return commands.ExplainedJudgement{}, err
	}

	// Rules on arguments can be slow, so the call is judged outside the runner's lock.
	e.digest = func(hash [32]byte) string { return a.Digester.Digest(e.key.Tenant, hash) }
	e.call = request.call(e.Snapshot, e.key, e.digest(request.arguments.SHA256))
	e.call.CallID = request.IntentID
	explained, err := e.explain()
	explained.InFull = inFull
	return explained, err
}
