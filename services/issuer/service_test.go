package issuer

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/eventlog/clock"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
	"github.com/remit-gateway/remit/internal/eventlog/runner"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// reservedPurchases returns a log in which the key k has a hold for a purchase with each of these call ids.
func reservedPurchases(callIDs ...string) *testbed.Log {
	log := testbed.NewLog()
	log.Apply(`{version: 1, tenants: [{tenant_id: acme}], merchants: [{merchant_id: shop, category: office}], spending: {issuer: i, currencies: [{currency: EUR}]}}`)
	log.CreateKey("k", api.Grant{Tenant: "acme"})
	log.Append(events.Authorization, &events.SigningKeyCreated{KeyID: "signing"})
	log.Append(events.Ledger, &events.TaskOpened{TaskRequest: api.TaskRequest{Tenant: "acme", TaskID: "task", Spenders: []string{"k"}}})
	for _, id := range callIDs {
		ref := events.CallRef{CallID: id, Tenant: "acme", IntentKey: events.IntentKey{KeyID: "k", IntentID: id, TaskID: "task"}}
		log.Append(events.Authorization, &events.IntentCleared{Call: events.Call{CallRef: ref, Purchase: api.Purchase{MerchantID: "shop"}, RegistryVersion: log.Version}})
		log.Append(events.Ledger, &events.BudgetReserved{CallRef: ref})
	}
	return log
}

func TestATokenIsSaidToBeRevokedOnlyOnceThatIsDurable(t *testing.T) {
	log, heads, callIDs := testbed.StartNATS(t).Journal(), map[string]uint64{}, strings.Fields("a b c d e f g h i j")
	for _, commit := range reservedPurchases(callIDs...).Commits {
		heads[commit.Subject] = testbed.Must(log.Append(t.Context(), commit, heads[commit.Subject]))
	}
	i := &issuer{Runner: runner.New(log, runner.Config[*state]{Service: events.Issuer, Follows: journal.Everything, New: newState})}
	testbed.Run(t, i.Runner)
	testbed.Check(t, i.Lead(t.Context()), i.Until(t.Context(), func(s *state) bool { return len(s.tokens) == len(callIDs) }))
	for _, id := range callIDs {
		nonce, decided := payment.NonceOf(id), make(chan struct{})
		var revoking sync.WaitGroup
		revoking.Go(func() {
			_ = i.Do(t.Context(), func(s *state, _ time.Time) ([]events.Data, error) {
				close(decided)
				return []events.Data{&events.TokenRevoked{TokenRef: s.tokens[nonce].TokenRef}}, nil
			})
		})
		<-decided
		answer := testbed.Must(i.handToken(t.Context(), commands.By[api.Decision]{KeyID: "k", Input: api.Decision{Nonce: nonce}}))
		isStored := false
		testbed.Check(t, log.Read(t.Context(), journal.Everything, 1, testbed.Must(log.Last(t.Context(), journal.Everything)), func(commit *events.Commit) error {
			return commit.Each(func(event events.Event) error {
				revoked, ok := event.Data.(*events.TokenRevoked)
				isStored = isStored || (ok && revoked.Nonce == nonce)
				return nil
			})
		}))
		if !strings.Contains(answer.Message, "revoked") || !isStored {
			t.Errorf("the answer is %q, and the revocation is stored: %t", answer.Message, isStored)
		}
		revoking.Wait()
	}
}

func TestASignatureIsHeldForAsLongAsTheChainTakesIt(t *testing.T) {
	log, s, payer := reservedPurchases("a"), newState(), events.Account{ID: "wallet"}
	for _, commit := range log.Commits {
		testbed.Check(t, s.Observe(commit))
	}
	issued := s.issue(s.reserved[0], log.Now)
	issued.Rail, issued.UsesLapse = api.RailX402, true
	used := &events.TokenUsed{TokenRef: issued.TokenRef, Use: events.Use{Rail: api.RailX402, UseID: string(api.RailX402), Payer: payer, AmountMinor: 1}}
	yearBack := clock.Corrections{{Position: 100, ClockCorrected: events.ClockCorrected{From: log.Now, To: log.Now.AddDate(-1, 0, 0)}}}
	testbed.Check(t, testbed.Fold(events.Issuer, s, yearBack.Apply(log.Append(events.Issuer, issued, used))))
	if early, due := s.voidUnused(payer, issued.NotAfter.Add(-time.Second)), s.voidUnused(payer, issued.NotAfter); len(early) > 0 || len(due) == 0 {
		t.Errorf("a second before its end it gives %v, and at its end %v", early, due)
	}
}
