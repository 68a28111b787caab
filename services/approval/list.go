package approval

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

// view is a copy of an approval and of the registry at one moment. Unlike the state, it can be read after the runner's
// lock has been released, while payloads are fetched or a card is delivered.
type view struct {
	approval
	registry   catalog.Snapshot
	supporters []events.Actor
	// offer is nil unless the approval is open, and can be made standing.
	offer *events.StandingOffer
	now   time.Time
}

func (s *state) view(a *approval, now time.Time) *view {
	v := &view{approval: *a, registry: s.Snapshot, supporters: s.supporters(a), now: now}
	if a.statusAt(now) == api.ApprovalPending {
		v.offer, _ = s.standingOffer(a)
	}
	return v
}

// get returns an approval if the key may see it.
func (s *state) get(keyID, approvalID string, now time.Time) (*view, error) {
	r, err := s.authorizeReader(keyID, now)
	if err != nil {
		return nil, err
	}
	a := s.byID[approvalID]
	if a == nil || !s.maySee(r, a) {
		return nil, errNotFound
	}
	return s.view(a, now), nil
}

var statuses = []api.ApprovalStatus{
	api.ApprovalPending, api.ApprovalGranted, api.ApprovalDenied, api.ApprovalExpired, api.ApprovalBypassed, api.ApprovalWithdrawn,
}

// list returns one page of the approvals that the key may see and that match the filter, oldest first.
func (s *state) list(keyID string, filter commands.ApprovalFilter, now time.Time) (api.List[*view], error) {
	r, err := s.authorizeReader(keyID, now)
	if err != nil {
		return api.List[*view]{}, err
	}
	tenant, tenantErr := filter.TenantFor(r.Tenant)
	after, cursorErr := commands.After[uint64](filter.Page)
	if err := cmp.Or(tenantErr, cursorErr); err != nil {
		return api.List[*view]{}, err
	}
	if filter.Status != "" && !slices.Contains(statuses, filter.Status) {
		return api.List[*view]{}, api.CodeInvalid.Problemf("status must be pending, granted, denied, expired, bypassed or withdrawn")
	}

	cursorOf := func(a *approval) uint64 { return a.sequence }
	matches := func(a *approval) bool {
		return policy.IsUnsetOr(string(filter.Status), string(a.statusAt(now))) &&
			policy.IsUnsetOr(tenant, a.Tenant) &&
			!s.isForgotten(a) && s.maySee(r, a)
	}
	viewOf := func(a *approval) *view { return s.view(a, now) }
	return commands.PageOf(filter.Page, s.listed, after, cursorOf, matches, viewOf), nil
}
