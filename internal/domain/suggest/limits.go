package suggest

import (
	"fmt"
	"slices"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/money"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/preview"
)

const (
	// headroom is the factor between the most that was seen and a new limit or timeout.
	headroom = 2
	// minCalls, maxCalls and minCost bound a new limit.
	minCalls, maxCalls = 10, 1_000_000_000_000
	minCost            = api.Dollar / 100
	// maxNameStem is the length to which a role's or a tenant's name is cut in the name of its limit.
	maxNameStem = 50
)

// addLimits adds a limit for each role's runs and for each tenant's days, where no enforced limit covers them.
func (d *Draft) addLimits(usage *Usage) {
	for _, peak := range usage.Runs {
		if d.Base.Roles[peak.Name] != nil {
			perRun := policy.Span{Per: []policy.Dimension{policy.PerRun}}
			d.addLimit(policy.Limit{Match: policy.Match{Tenant: d.Tenant, Role: peak.Name}, Span: perRun}, peak, "run")
		}
	}
	for _, peak := range usage.Days {
		if !d.Base.Tenants[peak.Name] {
			continue
		}
		daily := policy.Span{Per: []policy.Dimension{policy.PerTenant}, Window: policy.Window{Calendar: "day"}}
		name := d.addLimit(policy.Limit{Match: policy.Match{Tenant: peak.Name}, Span: daily}, peak, "day")
		const minDays = 3 // with fewer, none of them was seen from start to end
		if name != "" && peak.Count < minDays {
			d.reviewf(name, "This limit rests on the calls of %s. Raise it if a full day has more.", preview.Count(peak.Count, "day"))
		}
	}
}

// addLimit completes a limit from a peak and adds it, unless the policy needs none. It returns the name that it added.
// The unit is what the peak is of: "run" or "day".
func (d *Draft) addLimit(limit policy.Limit, peak Peak, unit string) (name string) {
	capsCost := d.isCovered(&limit, peak, func(l *policy.Limit) bool { return l.MaxCostUSD != nil })
	capsCalls := d.isCovered(&limit, peak, func(l *policy.Limit) bool { return l.MaxCalls != nil || l.MaxLoopDepth != nil })
	if capsCost || (capsCalls && peak.Held == 0) {
		return ""
	}
	if len(d.document.Limits) >= policyfile.MaxLimits {
		d.reviewf(peak.Name, "It gets no limit for a %s, because a policy has at most %d limits.", unit, policyfile.MaxLimits)
		return ""
	}
	comment := fmt.Sprintf("%s, at most %s a %s", preview.Count(peak.Count, unit), preview.Count(peak.Calls, "call"), unit)
	if !capsCalls {
		limit.MaxCalls = new(roundUp(max(headroom*peak.Calls, minCalls), maxCalls))
	}
	if peak.Held > 0 {
		limit.MaxCostUSD = new(roundUp(max(peak.Held.Times(headroom), minCost), money.MaxPerLimit))
		comment += fmt.Sprintf(", p99 %s a %s, at most %s with open holds", dollars(peak.P99), unit, dollars(peak.Held))
	}
	stem := peak.Name
	if limit.Match.Tenant != "" && limit.Match.Role != "" {
		stem = limit.Match.Tenant + "-" + stem
	}
	stem, _ = preview.Shorten(policy.ToolIDPart(stem), maxNameStem)
	limit.Name = unusedName(stem+"-"+unit, func(name string) bool {
		return slices.ContainsFunc(d.document.Limits, func(listed policy.Limit) bool { return listed.Name == name })
	})
	d.document.Limits = appended(d.document.Limits, limit)
	d.noteAdded("limits", limit.Name, limit, comment)
	return limit.Name
}

// isCovered reports whether each of a peak's tenants has an enforced limit that counts all the calls that a new one
// would, in counts that are no finer, and that caps the right unit.
func (d *Draft) isCovered(wanted *policy.Limit, peak Peak, caps func(*policy.Limit) bool) bool {
	role := wanted.Match.Role
	return !slices.ContainsFunc(peak.Tenants, func(tenant string) bool {
		return !slices.ContainsFunc(d.Base.Document.Limits, func(limit policy.Limit) bool {
			matchesAll := policy.IsUnsetOr(limit.Match.Tenant, tenant) && policy.IsUnsetOr(limit.Match.Role, role) &&
				limit.Match == policy.Match{Tenant: limit.Match.Tenant, Role: limit.Match.Role} && len(limit.Tools) == 0
			excepts := slices.Contains(limit.ExceptRoles, role) || (role == "" && len(limit.ExceptRoles) > 0)
			return matchesAll && !excepts && !limit.Observe && caps(&limit) && d.countsAlike(&limit, wanted)
		})
	})
}

// countsAlike reports whether a limit of Base keeps its counts per run or per tenant, as the wanted one does.
func (d *Draft) countsAlike(limit, wanted *policy.Limit) bool {
	dimensions := d.Base.Counters[limit.Name].Dimensions // without the tenant
	if wanted.Per[0] == policy.PerTenant {
		return len(dimensions) == 0
	}
	return slices.Equal(dimensions, wanted.Per)
}
