package authorization

import (
	"cmp"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// hearing is one intent before one version of the registry.
type hearing struct {
	catalog.Snapshot
	key  *catalog.Key
	call *events.Call
	// request has an approver's arguments in place of the agent's, if edit is set.
	request *request
	edit    *events.Edit
	// digest makes a digest of a hash in the call's tenant.
	digest func([32]byte) string
}

// judgement is what comes of a hearing.
type judgement struct {
	judge.Ruling
	rules     *policy.Policy
	edit      *events.Edit
	reduction *events.Reduction
	// loggedRef is set if the arguments have been logged for this judgement, as those of the call loggedFor.
	loggedRef, loggedFor string

	// onlyAsks and outage are of a forwarded call: that it will not be sent on this answer, and why it could not be.
	onlyAsks bool
	outage   string
}

func (h *hearing) judge() judgement {
	found := judgement{Ruling: h.rule(h.request.arguments.Values), rules: h.Policy, edit: h.edit}
	if proxied := h.request.Proxied; proxied != nil {
		if found.onlyAsks = proxied.OnlyAsks; proxied.Obstacle != nil && proxied.Obstacle.Passing {
			found.outage = proxied.Obstacle.Message
		}
	}
	switch {
	case found.Denial != nil:
	case h.edit != nil:
		found.Cause = cmp.Or(found.Cause, api.CauseEdit)
	case found.Cause == "" && h.call.Tool != "" && !h.call.Metering.HidesArguments():
		found.reduction = h.reduction()
	}
	return found
}

func (h *hearing) rule(arguments map[string]any) judge.Ruling {
	return judge.Call(h.Snapshot, h.key, h.call, arguments, h.request.Proxied)
}
