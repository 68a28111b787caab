package ledger

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/schedule"
	"github.com/remit-gateway/remit/internal/transport/fair"
)

const (
	// MaxRunLabels limits the labels of one run. It is above the limit for a policy, so only a run that outlives several
	// policies can reach it.
	//remit:limit Calls | count | Labels of one run | A call that would add another is denied
	MaxRunLabels = 256
	// MaxWideLabels limits the labels that keys and users have, in all tenants together.
	//remit:limit Calls | count | Labels of all keys and users, under flows with `per` | A call that would add another is denied
	MaxWideLabels = 2_000_000
)

// runLabel is a label of a run, with the first call that gave it.
type runLabel struct {
	name, tool, callID string
	at                 time.Time
}

// label returns one of the run's labels, or nil. The run may be nil.
func (r *run) label(name string) *runLabel {
	if r == nil {
		return nil
	}
	for i := range r.labels {
		if r.labels[i].name == name {
			return &r.labels[i]
		}
	}
	return nil
}

// holder is a key or a user that keeps labels for a flow with per.
type holder struct {
	tenant string
	per    policy.FlowScope
	id     string
}

// holderOf returns the key or the user of a call. All calls without a trusted user share one holder, so that inventing a
// name gains nothing. So do a key and all that are delegated from it, so that labels pass both ways between them.
func (r *request) holderOf(per policy.FlowScope) holder {
	if per == policy.FlowPerUser {
		return holder{r.Tenant, per, r.Verified().User}
	}
	return holder{r.Tenant, per, r.TopKeyID()}
}

type wideKey struct {
	holder
	label string
}

// wideLabel is a label of a key or a user, with the latest call that gave it.
type wideLabel struct {
	api.Label
	// until is when the longest window has passed, among the flows that came after the label when it was given.
	until time.Time
}

// wideLabels holds the labels of keys and users. Only those that a flow with per comes after are kept.
type wideLabels struct {
	byKey  map[wideKey]*wideLabel
	timers schedule.Timers[wideKey]
	shares fair.Count
}

// find returns a label that the key or the user of a call has within a flow's window, or nil.
func (w *wideLabels) find(r *request, flow *policy.Flow, label string, now time.Time) *wideLabel {
	for _, per := range flow.Per {
		if per == policy.FlowPerRun {
			continue
		}
		found := w.byKey[wideKey{r.holderOf(per), label}]
		if found != nil && now.Before(found.until) && now.Sub(found.Time) < flow.Memory() {
			return found
		}
	}
	return nil
}

// forget drops the labels whose time has passed.
func (w *wideLabels) forget(now time.Time) {
	for entry := w.timers.Due(now); entry != nil; entry = w.timers.Due(now) {
		w.timers.Remove(entry)
		if until := w.byKey[entry.Value].until; until.After(now) {
			w.timers.Add(entry.Value, until)
		} else {
			delete(w.byKey, entry.Value)
			w.shares.Add(entry.Value.tenant, -1)
		}
	}
}

// eachWideLabel visits the labels that a tool call gives its key and its user, once for each flow that needs them kept.
func (r *request) eachWideLabel(visit func(wideKey, *policy.Flow)) {
	for _, label := range r.tool.Gives {
		for _, flow := range r.rules.WideFlows {
			if !slices.Contains(flow.After, label) {
				continue
			}
			for _, per := range flow.Per {
				if per != policy.FlowPerRun {
					visit(wideKey{r.holderOf(per), label}, flow)
				}
			}
		}
	}
}

func (r *request) givesLabels() bool { return r.tool != nil && len(r.tool.Gives) > 0 }

// newLabels returns the labels that a call would add to its run, which may be nil.
func (r *request) newLabels(current *run) (added []string) {
	if !r.givesLabels() {
		return nil
	}
	for _, label := range r.tool.Gives {
		if current.label(label) == nil {
			added = append(added, label)
		}
	}
	return added
}

// hasRoomForLabels reports whether every label that a call gives can be remembered. The run may be nil.
func (s *state) hasRoomForLabels(r *request, current *run) bool {
	if !r.givesLabels() {
		return true
	}
	nearlyFull := current != nil && len(current.labels)+len(r.tool.Gives) > MaxRunLabels
	if nearlyFull && len(current.labels)+len(r.newLabels(current)) > MaxRunLabels {
		return false
	}
	hasRoom := true
	if len(r.rules.WideFlows) > 0 && !s.wideLabels.shares.Admits(r.Tenant, MaxWideLabels) {
		r.eachWideLabel(func(key wideKey, _ *policy.Flow) { hasRoom = hasRoom && s.wideLabels.byKey[key] != nil })
	}
	return hasRoom
}

// takeLabels gives an allowed call's labels to its run, whether or not any flow names them yet, and to its key and its
// user where a flow needs that.
func (s *state) takeLabels(r *request, current *run, now time.Time) {
	if !r.givesLabels() {
		return
	}
	for _, label := range r.tool.Gives {
		if current.label(label) == nil {
			current.labels = append(current.labels, runLabel{label, r.Tool, r.CallID, now})
		}
	}
	r.eachWideLabel(func(key wideKey, flow *policy.Flow) {
		until := now.Add(flow.Memory())
		kept := s.wideLabels.byKey[key]
		if kept == nil {
			kept = new(wideLabel)
			s.wideLabels.byKey[key] = kept
			s.wideLabels.timers.Add(key, until)
			s.wideLabels.shares.Add(r.Tenant, 1)
		}
		kept.Label = api.Label{Label: key.label, Tool: r.Tool, CallID: r.CallID, RunID: r.RunID, Time: now}
		if until.After(kept.until) {
			kept.until = until
		}
	})
}
