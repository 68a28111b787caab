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

// purchases holds a task's intents by their ids, for as long as the task is remembered.
type purchases map[string]*purchase

// purchase is one intent of a task, whichever of its spenders asks. It is small, since a task may have very many.
type purchase struct {
	// keyID is the key whose call it is.
	keyID, callID string
	digest        string

	// These are set once it is decided. Without a denial, it was allowed.
	registryVersion uint64
	approvalID      string
	denial          *events.BudgetRefused
}

func (p *purchase) isDecided() bool { return p.registryVersion != 0 }

// order is one key's request for a purchase.
type order struct {
	events.IntentKey
	// request is nil if the key only asks what has become of it.
	request *request
	terms   api.Purchase
	// digest makes a digest of a hash in a tenant, to be compared with an earlier one.
	digest func(earlier, tenant string, hash [32]byte) string
}

func parseOrder(keyID string, spend *commands.TracedSpend) (*order, error) {
	o := &order{
		IntentKey: events.IntentKey{KeyID: keyID, IntentID: spend.IntentID, TaskID: spend.TaskID},
		terms: api.Purchase{
			MerchantID: spend.MerchantID, AmountCeilingMinor: spend.AmountCeilingMinor, Currency: spend.Currency, MaxUses: *cmp.Or(spend.MaxUses, new(int64(1))),
		},
		request: &request{TracedIntent: commands.TracedIntent{TraceID: spend.TraceID, Intent: api.Intent{
			IntentID: spend.IntentID, RunID: spend.RunID, Operation: api.OperationSpend,
			User: spend.User, Workspace: spend.Workspace, Customer: spend.Customer, Agent: spend.Agent, PromptVersion: spend.PromptVersion,
		}}},
	}
	err := cmp.Or(checkIDs(&o.request.Intent), ident.Require("task_id", o.TaskID), ident.Require("merchant_id", spend.MerchantID),
		payment.CheckAmount("amount_ceiling_minor", spend.AmountCeilingMinor), payment.CleanCurrency(&o.terms.Currency))
	switch ttl, malformed := policy.ParseDuration(spend.TTL); {
	case err != nil:
		return nil, err
	case o.terms.MaxUses < 1 || o.terms.MaxUses > api.MaxTokenUses:
		return nil, api.CodeInvalid.Problemf("max_uses must be from 1 to %d", api.MaxTokenUses)
	case spend.TTL != "" && (malformed != nil || ttl < time.Second):
		return nil, api.CodeInvalid.Problemf("ttl must be a duration of a second or more, with its unit: such as 90s or 15m")
	default:
		o.terms.TTLSeconds = int64(ttl / time.Second)
	}
	o.request.arguments, err = arguments.Parse(payment.Arguments(o.TaskID, o.terms))
	return o, err
}

var errOtherPurchase = api.CodeConflict.Problemf("this intent_id was used for another purchase of the task; a retry must be identical, and a new purchase needs a new id")

// admitPurchase returns the name of the intent that answers an order, and its judgement unless it has one that holds.
// A state that is not fresh serves only for a new purchase, whose judgement is void if the registry has changed.
func (s *state) admitPurchase(o *order, newID string, fresh bool, now time.Time) (events.IntentKey, []events.Data, error) {
	key, err := s.Usable(o.KeyID, now)
	if err != nil {
		return o.IntentKey, nil, staleUnless(fresh, err)
	}
	outsider := s.keepOut(key, o.TaskID)
	name, digest := s.findPurchase(o, key, outsider == nil, now)
	known := s.remembered(name, now)

	var call events.Call
	if o.request != nil {
		call = *o.request.call(s.Snapshot, key, o.digest(digest, key.Tenant, o.request.arguments.SHA256))
		call.CallID, call.TaskID, call.Purchase = newID, o.TaskID, o.terms
	}
	switch {
	case !fresh && (digest != "" || outsider != nil):
		return name, nil, errStale
	case o.request == nil && digest == "":
		return name, nil, errNoIntent
	case o.request != nil && digest != "" && digest != call.ArgumentsDigest:
		return name, nil, errOtherPurchase
	case digest != "" && (known == nil || !s.needsJudging(known)):
		return name, nil, nil
	case known != nil:
		call, key = *known.call, s.Key(name.KeyID)
		call.RegistryVersion, call.Asserted, outsider = s.Version, s.Asserted(key, &call), s.keepOut(key, o.TaskID)
	}
	found := judgement{rules: s.Policy}
	found.Denial = cmp.Or(outsider, judge.Call(s.Snapshot, key, &call, nil, nil).Denial)
	judged, err := s.admit(call, found, now)
	return name, judged, err
}

func staleUnless(fresh bool, err error) error {
	if !fresh {
		return errStale
	}
	return err
}

// keepOut denies a key that is no spender of a task. Its intent ids are its own, so it can neither learn nor spoil the task's.
func (s *state) keepOut(key *catalog.Key, taskID string) *judge.Denial {
	switch {
	case !s.Scopes(key).Has(scope.SpendRequest):
		return &judge.Denial{Reason: api.ReasonMissingScope, Message: "This key needs the scope " + scope.SpendRequest + "."}
	case !s.tasks[events.TaskRef{Tenant: key.Tenant, TaskID: taskID}].HasSpender(key):
		return &judge.Denial{Reason: api.ReasonUnknownTask, Message: "This key is a spender of no task " + taskID + ". An operator opens one."}
	default:
		return nil
	}
}

// findPurchase returns the intent that an order is a retry of, and its digest; or else the order's own name, and "".
// Another key's purchase that has no decision passes to this one if it is void, or if that key has ended.
func (s *state) findPurchase(o *order, key *catalog.Key, spends bool, now time.Time) (name events.IntentKey, digest string) {
	own, shared := s.remembered(o.IntentKey, now), s.purchaseOf(key.Tenant, o.IntentKey)
	if spends && shared != nil && (own == nil || own.stage == void) {
		name = events.IntentKey{KeyID: shared.keyID, IntentID: o.IntentID, TaskID: o.TaskID}
		other := s.remembered(name, now)
		_, ended := s.Usable(shared.keyID, now)
		if shared.isDecided() || (other != nil && (other.stage == judged || (other.stage == pending && ended == nil))) {
			return name, shared.digest
		}
	}
	if own != nil {
		digest = own.call.ArgumentsDigest
	}
	return o.IntentKey, digest
}

func (s *state) purchaseOf(tenant string, name events.IntentKey) *purchase {
	if task := s.tasks[events.TaskRef{Tenant: tenant, TaskID: name.TaskID}]; task != nil {
		return task.Own[name.IntentID]
	}
	return nil
}

// namePurchase gives a spender's judged call its id within the task.
func (s *state) namePurchase(call *events.Call, denied api.Reason) {
	task := s.tasks.Of(&call.CallRef)
	if task == nil || denied == api.ReasonMissingScope || denied == api.ReasonUnknownTask {
		return
	}
	if task.Own == nil {
		task.Own = purchases{}
	}
	task.Own[call.IntentID] = &purchase{keyID: call.KeyID, callID: call.CallID, digest: call.ArgumentsDigest}
}

// noteDecided keeps a purchase's answer with its task, and reports whether the intent is one.
func (s *state) noteDecided(i *intent) bool {
	p := s.purchaseOf(i.call.Tenant, i.call.IntentKey)
	if p == nil || p.callID != i.call.CallID {
		return false
	}
	if p.registryVersion, p.denial = i.call.RegistryVersion, i.denial; i.past != nil {
		p.approvalID, _ = i.approval()
	}
	return true
}

// answerDecided is answer for a purchase of which only its task knows any more.
func (s *state) answerDecided(name events.IntentKey) answer {
	p := s.purchaseOf(s.Key(name.KeyID).Tenant, name)
	if p == nil || p.keyID != name.KeyID || !p.isDecided() {
		return answer{intent: intent{stage: void}}
	}
	call := &events.Call{CallRef: events.CallRef{CallID: p.callID, IntentKey: name}, RegistryVersion: p.registryVersion}
	found := answer{intent: intent{call: call, stage: allowed, denial: p.denial}, approvalID: p.approvalID}
	if p.denial != nil {
		found.stage = denied
	}
	return found
}
