package issuer

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/services/issuer/internal/x402"
)

func TestATokenIsSaidToBeRevokedOnlyOnceThatIsDurable(t *testing.T) {
	f := newFixture(t)
	f.log.Now = time.Now().UTC().Truncate(time.Millisecond) // the runner has the real clock, by which the tokens must be open
	var nonces []string
	for i := range 10 {
		nonces = append(nonces, f.buy(strconv.Itoa(i), api.Purchase{MerchantID: "direct-shop", AmountCeilingMinor: 1, MaxUses: 1}))
	}
	log := testbed.StartNATS(t).Journal()
	heads := map[string]uint64{}
	for _, commit := range f.log.Commits {
		heads[commit.Subject] = testbed.Must(log.Append(t.Context(), commit, heads[commit.Subject]))
	}
	i := &issuer{Runner: runner.New(log, runner.Config[*state]{Service: events.Issuer, Follows: journal.Everything, New: newState})}
	testbed.Run(t, i.Runner)
	testbed.Check(t, i.Lead(t.Context()))

	for _, nonce := range nonces {
		// The token is asked for after its revocation has been decided, while the commit may still be in flight.
		decided := make(chan struct{})
		var revoking sync.WaitGroup
		revoking.Go(func() {
			_ = i.Do(t.Context(), func(s *state, _ time.Time) ([]events.Data, error) {
				close(decided)
				return []events.Data{&events.TokenRevoked{TokenRef: s.tokens[nonce].TokenRef}}, nil
			})
		})
		<-decided
		answer := testbed.Must(i.handToken(t.Context(), by("agent", api.Decision{Nonce: nonce})))
		if stored := hasRevocation(t, log, nonce); !stored || !strings.Contains(answer.Message, "revoked") {
			t.Errorf("the answer is %q, and the revocation is stored: %t", answer.Message, stored)
		}
		revoking.Wait()
	}
}

func hasRevocation(t *testing.T, log *journal.Journal, nonce string) (found bool) {
	last := testbed.Must(log.Last(t.Context(), journal.Everything))
	testbed.Check(t, log.Read(t.Context(), journal.Everything, 1, last, func(commit *events.Commit) error {
		return commit.Each(func(event events.Event) error {
			if revoked, ok := event.Data.(*events.TokenRevoked); ok && revoked.Nonce == nonce {
				found = true
			}
			return nil
		})
	}))
	return found
}

func TestACorrectionOfTheClockDoesNotFreeASignatureThatTheChainStillAccepts(t *testing.T) {
	f := newFixture(t)
	nonce := f.buy("A", api.Purchase{MerchantID: "x402-shop", AmountCeilingMinor: 1000, Currency: money.USDC, MaxUses: 1})
	testbed.Must(f.payChallenge(nonce, 600, policy.X402Networks[chainNetwork].Address, merchantAddress))
	signedEnd := f.state.tokens[nonce].NotAfter
	payer := f.state.tokens[nonce].Accepted[0].Event.Payer

	yearBack := clock.Corrections{{Position: 100, ClockCorrected: events.ClockCorrected{From: f.Now(), To: f.Now().AddDate(-1, 0, 0)}}}
	corrected := newState()
	for _, commit := range f.log.Commits {
		testbed.Check(t, testbed.Fold(events.Issuer, corrected, yearBack.Apply(commit)))
	}
	if !corrected.tokens[nonce].NotAfter.Before(f.Now()) {
		t.Fatal("the correction has not moved the token's window")
	}
	early := x402.VoidUnused(corrected, payer, signedEnd.Add(-time.Second))
	due := x402.VoidUnused(corrected, payer, signedEnd)
	if len(early) > 0 || len(due) == 0 {
		t.Errorf("a block one second before the signed end voids %v, and one at the end %v", early, due)
	}
}
