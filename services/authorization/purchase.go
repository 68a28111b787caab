package authorization

import (
	"cmp"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/payment"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// purchases holds a task's purchases by intent id, for as long as the task is remembered. A recurring task forgets
// them sooner.
type purchases map[string]*purchase

// purchase is one spend request in a task. Its intent id is shared by all of the task's spenders, so any of them can
// retry it. The type is kept small, since a task may have very many.
type purchase struct {
	// keyID is the key that made the call.
	keyID, callID string
	digest        string

	// These are set once the purchase is decided. It was allowed if denial is nil.
	registryVersion uint64
	approvalID      string
	denial          *events.BudgetRefused
}

func (p *purchase) isDecided() bool { return p.registryVersion != 0 }

// purchaseRequest is one key's validated request for a purchase.
type purchaseRequest struct {
	events.IntentKey
	// request is nil if the key only asks for the status of an earlier purchase.
	request *request
	terms   api.Purchase
	memo    payment.Memo
	// digest turns a hash into a digest in a tenant, under the same key as an earlier digest so that the two can be
	// compared.
	digest func(earlier, tenant string, hash [32]byte) string
}

// parsePurchase validates a spend request. Its terms and its memo serve as the call's arguments, so that a retry which
// differs in either is recognized by its digest.
func parsePurchase(keyID string, spend *commands.TracedSpend) (*purchaseRequest, error) {
	intent := api.Intent{
		IntentID: spend.IntentID, RunID: spend.RunID, Operation: api.OperationSpend,
		User: spend.User, Workspace: spend.Workspace, Customer: spend.Customer, Agent: spend.Agent, PromptVersion: spend.PromptVersion,
	}
	terms := api.Purchase{MerchantID: spend.MerchantID, AmountCeilingMinor: spend.AmountCeilingMinor, Currency: spend.Currency, MaxUses: 1}
	if spend.MaxUses != nil {
		terms.MaxUses = *spend.MaxUses
	}
	memo := payment.Memo{Memo: spend.Memo, OrderReference: spend.OrderReference}
	err := cmp.Or(
		checkIDs(&intent),
		ident.Require("task_id", spend.TaskID),
		ident.Require("merchant_id", spend.MerchantID),
		payment.CheckAmount("amount_ceiling_minor", spend.AmountCeilingMinor),
		payment.CleanCurrency(&terms.Currency),
		memo.Check(),
	)
	if err != nil {
		return nil, err
	}
	if terms.MaxUses < 1 || terms.MaxUses > api.MaxTokenUses {
		return nil, api.CodeInvalid.Problemf("max_uses must be from 1 to %d", api.MaxTokenUses)
	}
	if spend.TTL != "" {
		ttl, err := policy.ParseDuration(spend.TTL)
		if err != nil || ttl < time.Second {
			return nil, api.CodeInvalid.Problemf("ttl must be a duration of a second or more, with its unit: such as 90s or 15m")
		}
		terms.TTLSeconds = int64(ttl / time.Second)
	}
	parsed, err := arguments.Parse(payment.Arguments(spend.TaskID, terms, memo))
	if err != nil {
		return nil, err
	}
	return &purchaseRequest{
		IntentKey: events.IntentKey{KeyID: keyID, IntentID: spend.IntentID, TaskID: spend.TaskID},
		request:   &request{TracedIntent: commands.TracedIntent{Intent: intent, TraceID: spend.TraceID}, arguments: parsed},
		terms:     terms,
		memo:      memo,
	}, nil
}

var errPurchaseConflict = api.CodeConflict.Problemf(
	"this intent_id was used for another purchase of the task; a retry must be identical, and a new purchase needs a new id")

// admitPurchase judges a purchase. It returns the key of the intent that answers the request, which may be another
// spender's, and the event that records the judgement. There is no event if an earlier judgement still holds.
//
// A state that has not caught up with the log is good enough only for a spender's new purchase, whose judgement is void
// if the registry has changed. In every other case admitPurchase then returns errStale.
func (s *state) admitPurchase(p *purchaseRequest, newID string, caughtUp bool, now time.Time) (events.IntentKey, []events.Data, error) {
	key, err := s.ActiveKey(p.KeyID, now)
	if err != nil && !caughtUp {
		return p.IntentKey, nil, errStale
	}
	if err != nil {
		return p.IntentKey, nil, err
	}
	nonSpender := s.denyNonSpender(key, p.TaskID)
	name, digest := s.findPurchase(p, key, nonSpender == nil, now)
	isRetry := digest != ""
	known := s.remembered(name, now)

	var call events.Call
	if p.request != nil {
		call = *p.request.call(s.Snapshot, key, p.digest(digest, key.Tenant, p.request.arguments.SHA256))
		call.CallID = newID
		call.TaskID = p.TaskID
		call.Purchase = p.terms
	}
	switch {
	case !caughtUp && (isRetry || nonSpender != nil):
		return name, nil, errStale
	case p.request == nil && !isRetry:
		return name, nil, errNoIntent
	case p.request != nil && isRetry && digest != call.ArgumentsDigest:
		return name, nil, errPurchaseConflict
	case isRetry && (known == nil || !s.needsJudging(known)):
		return name, nil, nil
	case known != nil:
		// Judge the original call again, as the key that made it.
		key = s.Key(name.KeyID)
		if key == nil {
			return name, nil, api.CodeConflict.Problemf("the key that first asked for this purchase has ended; ask again with a new intent_id")
		}
		call = *known.call
		call.RegistryVersion = s.Version
		s.MarkNames(key, &call)
		nonSpender = s.denyNonSpender(key, p.TaskID)
	}
	found := judgement{rules: s.Policy}
	found.Denial = cmp.Or(nonSpender, judge.Call(s.Snapshot, key, &call, nil, nil).Denial)
	recorded, err := s.admit(call, found, now)
	return name, recorded, err
}

// denyNonSpender denies a key that is not a spender of the task, and returns nil for one that is. A denied key's intent
// ids stay its own, so it can neither learn the task's ids nor use them up.
func (s *state) denyNonSpender(key *catalog.Key, taskID string) *judge.Denial {
	switch {
	case !s.Scopes(key).Has(scope.SpendRequest):
		return &judge.Denial{Reason: api.ReasonMissingScope, Message: "This key needs the scope " + scope.SpendRequest + "."}
	case !s.tasks[events.TaskRef{Tenant: key.Tenant, TaskID: taskID}].HasSpender(key):
		return &judge.Denial{Reason: api.ReasonUnknownTask, Message: "This key is a spender of no task " + taskID + ". An operator opens one."}
	default:
		return nil
	}
}

// findPurchase returns the key and the digest of the intent that a request retries. For a new purchase it returns the
// request's own key, and "". A spender takes over another key's undecided purchase if that purchase is void, or if it
// is pending and its key is no longer usable.
func (s *state) findPurchase(p *purchaseRequest, key *catalog.Key, isSpender bool, now time.Time) (name events.IntentKey, digest string) {
	own := s.remembered(p.IntentKey, now)
	shared := s.purchaseOf(key.Tenant, p.IntentKey)
	if isSpender && shared != nil && (own == nil || own.stage == void) {
		name = events.IntentKey{KeyID: shared.keyID, IntentID: p.IntentID, TaskID: p.TaskID}
		other := s.remembered(name, now)
		_, keyErr := s.ActiveKey(shared.keyID, now)
		inProgress := other != nil && (other.stage == judged || (other.stage == pending && keyErr == nil))
		if shared.isDecided() || inProgress {
			return name, shared.digest
		}
	}
	if own != nil {
		digest = own.call.ArgumentsDigest
	}
	return p.IntentKey, digest
}

func (s *state) purchaseOf(tenant string, name events.IntentKey) *purchase {
	if task := s.tasks[events.TaskRef{Tenant: tenant, TaskID: name.TaskID}]; task != nil {
		return task.Own[name.IntentID]
	}
	return nil
}

// purchaseMadeAs returns the purchase that a key made, or nil. Another spender can retry it after that key has been
// forgotten, and only the purchase itself then shows the key's tenant.
func (s *state) purchaseMadeAs(name events.IntentKey) *purchase {
	tenants := s.Policy.Tenants
	if key := s.Key(name.KeyID); key != nil {
		tenants = map[string]bool{key.Tenant: true}
	}
	for tenant := range tenants {
		if p := s.purchaseOf(tenant, name); p != nil && p.keyID == name.KeyID {
			return p
		}
	}
	return nil
}

// registerPurchase enters a judged call in its task's purchases, unless it was denied for not coming from a spender.
func (s *state) registerPurchase(call *events.Call, denied api.Reason) {
	task := s.tasks.Of(&call.CallRef)
	if task == nil || denied == api.ReasonMissingScope || denied == api.ReasonUnknownTask {
		return
	}
	if task.Own == nil {
		task.Own = purchases{}
	}
	task.Own[call.IntentID] = &purchase{keyID: call.KeyID, callID: call.CallID, digest: call.ArgumentsDigest}
}

// recordPurchaseDecision copies a closed intent's answer into its task. It reports whether the intent is a purchase
// there.
func (s *state) recordPurchaseDecision(i *intent) bool {
	p := s.purchaseOf(i.call.Tenant, i.call.IntentKey)
	if p == nil || p.callID != i.call.CallID {
		return false
	}
	p.registryVersion = i.call.RegistryVersion
	p.denial = i.denial
	if i.history != nil {
		p.approvalID, _ = i.currentApproval()
	}
	return true
}

// answerFromTask returns the answer to a purchase whose intent has been dropped, from what its task remembers.
func (s *state) answerFromTask(name events.IntentKey) answer {
	p := s.purchaseMadeAs(name)
	if p == nil || !p.isDecided() {
		return answer{intent: intent{stage: void}}
	}
	call := &events.Call{CallRef: events.CallRef{CallID: p.callID, IntentKey: name}, RegistryVersion: p.registryVersion}
	found := answer{intent: intent{call: call, stage: allowed, denial: p.denial}, approvalID: p.approvalID}
	if p.denial != nil {
		found.stage = denied
	}
	return found
}
