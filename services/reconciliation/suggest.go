package reconciliation

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// maxSuggestions limits the tokens that are suggested for one exception.
const maxSuggestions = 3

// needsToken reports whether an exception is open, and about a charge that has no token.
func needsToken(e api.Exception) bool {
	return e.Status == api.ExceptionOpen && e.Kind == api.UnauthorizedCharge && e.RunID == ""
}

// candidate is a token that an exception's charge may belong to.
type candidate struct {
	api.LikelyToken
	// distance is how far the two amounts are apart, and age how far the token's issue and the exception are.
	distance int64
	age      time.Duration
}

func compareCandidates(a, b candidate) int {
	likeness := func(c candidate) (n int) {
		for _, same := range []bool{c.SameAmount, c.SamePayee} {
			if same {
				n++
			}
		}
		return n
	}
	return cmp.Or(cmp.Compare(likeness(b), likeness(a)), cmp.Compare(a.distance, b.distance), cmp.Compare(a.age, b.age), cmp.Compare(a.Nonce, b.Nonce))
}

// suggestTokens returns exceptions with their Suggestions: the tokens that wait for a charge of the same amount, or for
// one within a tenth of it to the same account. The tokens are those of a tenant, or of any if that is "".
func (s *state) suggestTokens(exceptions []api.Exception, tenant string) []api.Exception {
	// Tokens are many and have no index, so the exceptions are indexed and the tokens are read once.
	byAmount, byPayee := map[int64][]int{}, map[string][]int{}
	for i, e := range exceptions {
		if needsToken(e) {
			byAmount[e.AmountMinor] = append(byAmount[e.AmountMinor], i)
			byPayee[payment.CleanAccount(e.Payee)] = append(byPayee[payment.CleanAccount(e.Payee)], i)
		}
	}
	delete(byPayee, "")

	best := make([][]candidate, len(exceptions))
	for _, t := range s.tokens {
		amount, payee, waits := t.awaitedCharge()
		if !waits || !policy.IsUnsetOr(tenant, t.Tenant) {
			continue
		}
		samePayee := byPayee[payment.CleanAccount(payee)]
		for _, i := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(byAmount[amount], samePayee)))) {
			e := &exceptions[i]
			if e.Currency != t.Currency || !policy.IsUnsetOr(e.Tenant, t.Tenant) || abs(e.AmountMinor-amount) > amount/10 {
				continue
			}
			best[i] = append(best[i], candidate{
				distance: abs(e.AmountMinor - amount), age: e.RaisedAt.Sub(t.NotBefore).Abs(),
				LikelyToken: api.LikelyToken{
					Nonce: t.Nonce, Tenant: t.Tenant, TaskID: t.TaskID, MerchantID: t.MerchantID, AmountMinor: amount, Currency: t.Currency,
					SameAmount: amount == e.AmountMinor, SamePayee: slices.Contains(samePayee, i),
				},
			})
			slices.SortFunc(best[i], compareCandidates)
			best[i] = best[i][:min(len(best[i]), maxSuggestions)]
		}
	}

	exceptions = slices.Clone(exceptions)
	for i, candidates := range best {
		for _, each := range candidates {
			exceptions[i].Suggestions = append(exceptions[i].Suggestions, each.LikelyToken)
		}
	}
	return exceptions
}

// awaitedCharge returns the oldest use that has no charge. A token that was never used may still have been charged by a
// merchant who checked it offline, at most for its ceiling.
func (t *token) awaitedCharge() (minor int64, payee string, waits bool) {
	if u := t.findUse(func(u *use) bool { return !u.charged }); u != nil {
		return u.amount, u.payee, true
	}
	return t.Ceiling, "", t.Taken() == 0 && !t.Revoked
}
