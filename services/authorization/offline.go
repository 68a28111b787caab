package authorization

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/eventlog/memlog"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// Offline runs authorization's rules over a log in memory, for tests of a policy. It takes the steps of the handlers
// without their I/O: it signs no permits, logs no arguments, and does not limit the rate of refusals.
type Offline struct {
	state    *state
	log      *memlog.Writer
	digester *keyring.Digester
}

// NewOffline joins a log, with a state that starts from the given catalog and then owns it.
func NewOffline(log *memlog.Log, start *catalog.Catalog, settings Settings, digester *keyring.Digester) *Offline {
	s := newState(settings)
	s.Catalog = start
	return &Offline{state: s, log: log.Join(events.Authorization, s), digester: digester}
}

// Decide answers an intent, or a retry of one. The ledger must have joined the log.
func (o *Offline) Decide(keyID string, intent api.Intent) (api.Decision, error) {
	request, err := parseRequest(commands.TracedIntent{Intent: intent})
	if err != nil {
		return api.Decision{}, err
	}
	e, err := o.prepare(keyID, request)
	if err != nil {
		return api.Decision{}, err
	}
	recorded, err := o.state.admit(*e.call, e.evaluate(), e.now)
	if err != nil {
		return api.Decision{}, err
	}
	found, err := o.record(e.call.IntentKey, recorded)
	if err != nil {
		return api.Decision{}, err
	}

	decision := found.decision(e.now)
	switch {
	case !found.hasPermit():
	case found.cleared.Approval.Edit != nil:
		decision.Arguments = e.request.Arguments
	case found.reduction != nil:
		decision.Arguments, _ = lower(e.request, found.reduction.Ceilings) // this succeeded when the call was judged
	}

	// Approvers see an approval only once its arguments are stored.
	if found.stage == pending && found.mustStoreArguments() {
		kept := &events.IntentKept{CallRef: found.call.CallRef, ArgumentsRef: o.log.Put(e.request.Arguments)}
		kept.ApprovalID = found.deferral.ApprovalID
		err = o.log.Record(kept)
	}
	return decision, err
}

// prepare returns the inputs for judging a request. If an approver has edited the call, they have the edited arguments.
func (o *Offline) prepare(keyID string, request *request) (*evaluation, error) {
	s, now := o.state, o.log.Now()
	key, err := s.ActiveKey(keyID, now)
	if err != nil {
		return nil, err
	}
	e := &evaluation{Snapshot: s.Snapshot, key: key, request: request, now: now}
	e.digest = func(hash [32]byte) string { return o.digester.Digest(key.Tenant, hash) }
	e.call = request.call(e.Snapshot, key, e.digest(request.arguments.SHA256))
	e.call.CallID = ident.NewAt("call_", now)
	if known := s.remembered(e.call.IntentKey, now); known != nil {
		e.edit = known.historyOrEmpty().edit
	}
	if e.edit != nil {
		edited := request.TracedIntent
		edited.Arguments = o.log.Get(e.edit.ArgumentsRef)
		e.request, err = parseRequest(edited)
	}
	return e, err
}

// Spend answers a spend request, or a retry of one. No token is issued for it.
func (o *Offline) Spend(keyID string, spend api.SpendRequest) (api.Decision, error) {
	p, err := parsePurchase(keyID, &commands.TracedSpend{SpendRequest: spend})
	if err != nil {
		return api.Decision{}, err
	}
	p.digest = o.digester.DigestLike
	now := o.log.Now()
	name, recorded, err := o.state.admitPurchase(p, ident.NewAt("call_", now), true, now)
	if err != nil {
		return api.Decision{}, err
	}
	found, err := o.record(name, recorded)
	if err != nil {
		return api.Decision{}, err
	}
	return found.decision(now), nil
}

// record commits a judgement, which the ledger answers at once, and returns the intent's answer.
func (o *Offline) record(name events.IntentKey, judgement []events.Data) (answer, error) {
	if err := o.log.Record(judgement...); err != nil {
		return answer{}, err
	}
	o.state.changed = nil // no gateway waits to hear of them
	found, ready := o.state.answer(name, o.state.intents.find(name))
	if !ready || found.stage == void {
		return answer{}, api.CodeUnavailable.Problemf("the ledger has not answered")
	}
	return found, nil
}
