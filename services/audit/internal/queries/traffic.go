package queries

import (
	"context"
	"maps"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/domain/suggest"
	"github.com/remit-gateway/remit/internal/transport/commands"
)

const (
	// maxGroups limits how much of the traffic is read into memory.
	//remit:limit Policies | count | Kinds of call that a suggestion tells apart | The rarest are only counted
	maxGroups = 50_000
	// maxGroupsOfRole keeps an agent that invents names from crowding out other roles. Calls of listed and of unlisted
	// tools each have this many.
	//remit:limit Policies | count | Kinds of call that a suggestion tells apart for one role of a tenant | The rarest are only counted
	maxGroupsOfRole = 5000
	// maxUnusedKeys limits the keys that are named. All are counted.
	//remit:limit Policies | count | Unused keys that a suggestion names | The others are only counted
	maxUnusedKeys = 100
)

// aggregationSettings make ClickHouse group and sort on disk rather than run out of memory, since agents choose the
// names and run ids that calls are grouped by.
var aggregationSettings = clickhouse.Settings{
	"max_bytes_before_external_group_by": 512 << 20,
	"max_bytes_before_external_sort":     256 << 20,
	"max_query_size":                     16 << 20,
}

// These parts of the queries for a suggestion read call_rows, because the views leave out most of an observation. The
// migrations list the elements of each tuple.
const (
	inPeriod = "time >= fromUnixTimestamp64Milli({since:Int64}, 'UTC') AND time < fromUnixTimestamp64Milli({until:Int64}, 'UTC')"
	ofTenant = "({tenant:String} = '' OR tenant = {tenant:String})"
	// callClass is suggest.Group.Class.
	callClass = "cityHash64(tenant, role, tool, if(tool = '', model, ''))"
	// acceptedCost is a call's cost after any correction. While it is disputed, it is the hold.
	acceptedCost = "multiIf(correction.1 > 0, correction.2, was_disputed, verdict.5, charge.3)"
)

const groupsQuery = `
SELECT tenant, role, team, tool, operation, by_remit, forwarded, claimed_hash,
	observed, reasons, cause, server, upstream_name, seen_hash, read_only_hint, model_entry,
	example.1, example.2, example.3, example.4, example.5, example.6, example.7, example.8,
	class, calls, users, last_ms, max_hold, max_cost, max_latency, max_output, disputed, would_decision, would_reason, would_limit
FROM (
	SELECT tenant, role, team, tool, operation, origin.2 AS by_remit, origin.3 AS forwarded, origin.4 AS claimed_hash,
		observation.2 AS observed, observation.3 AS reasons, observation.5 AS cause, observation.6 AS server,
		observation.7 AS upstream_name, observation.8 AS seen_hash, observation.9 AS read_only_hint, observation.10 AS model_entry,
		would.1 AS would_decision, would.2 AS would_reason, would.3 AS would_limit,
		` + callClass + ` AS class,
		any((key_id, user, agent, agent_version, model, origin.7, origin.8, observation.4)) AS example,
		toInt64(count()) AS calls,
		groupUniqArrayIf({users:UInt32})(cityHash64(user), user != '') AS users,
		toUnixTimestamp64Milli(max(time)) AS last_ms,
		min(judgement.1) AS first_place,
		max(verdict.5) AS max_hold,
		max(` + acceptedCost + `) AS max_cost,
		max(latency_ms) AS max_latency,
		max(request.2) AS max_output,
		toInt64(countIf(was_disputed)) AS disputed
	FROM remit.call_rows FINAL
	LEFT JOIN (SELECT key_id, cityHash64(scopes) AS scopes_hash FROM remit.key_rows FINAL) AS k USING (key_id)
	WHERE ` + inPeriod + ` AND verdict.2 = 'allow'
	GROUP BY tenant, role, team, tool, operation, by_remit, forwarded, claimed_hash,
		observed, reasons, cause, server, upstream_name, seen_hash, read_only_hint, model_entry, class, scopes_hash,
		would_decision, would_reason, would_limit
)
ORDER BY ` + ofTenant + ` DESC, calls DESC, first_place
LIMIT {of_role:UInt32} BY tenant, role, hasAny(reasons, ['unknown_tool', 'unknown_model'])
LIMIT {groups:UInt32}`

const allowedCountQuery = `
SELECT toInt64(count()) FROM remit.call_rows FINAL
WHERE ` + inPeriod + ` AND ` + ofTenant + ` AND verdict.2 = 'allow' AND operation != 'spend'`

// unusedKeysQuery counts a key as used even if all its calls were denied, because something still holds it.
const unusedKeysQuery = `
SELECT key_id, toInt64(count() OVER ())
FROM remit.keys
WHERE status = 'active' AND tenant != '' AND ` + ofTenant + ` AND created_at < fromUnixTimestamp64Milli({until:Int64}, 'UTC')
	AND (empty(scopes) OR arrayExists(scope -> match(scope, '^(tool|model|spend):'), scopes))
	AND key_id NOT IN (SELECT key_id FROM remit.call_rows WHERE ` + inPeriod + `)
ORDER BY created_at, key_id
LIMIT {keys:UInt32}`

func periodParameters(span commands.Span, tenant string, more parameters) parameters {
	values := parameters{"since": max(span.Since.UnixMilli(), 0), "until": min(span.Until.UnixMilli(), maxMillis), "tenant": tenant}
	maps.Copy(values, more)
	return values
}

// Traffic groups the calls that were allowed in a period. It reads every tenant's, because tenants share tools and
// roles. The given tenant's come first, and only its unused keys are found.
func (v Views) Traffic(ctx context.Context, span commands.Span, tenant string) (*suggest.Traffic, error) {
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(aggregationSettings))
	values := periodParameters(span, tenant, parameters{
		"users": suggest.MaxUsers, "of_role": maxGroupsOfRole, "groups": maxGroups, "keys": maxUnusedKeys,
	})
	rows, err := selectRows(ctx, v, (*groupRow).fields, groupsQuery, values)
	if err != nil {
		return nil, err
	}
	traffic := new(suggest.Traffic)
	for i := range rows {
		traffic.Groups = append(traffic.Groups, rows[i].group())
	}
	if mayBeCut(traffic.Groups) {
		traffic.LeftOut, err = v.countLeftOut(ctx, traffic.Groups, tenant, values)
		if err != nil {
			return nil, err
		}
	}
	keyFields := func(id *string) []any { return []any{id, &traffic.UnusedKeyCount} }
	traffic.UnusedKeys, err = selectRows(ctx, v, keyFields, unusedKeysQuery, values)
	return traffic, err
}

// mayBeCut reports whether there are so many groups that a limit of groupsQuery may have left some out.
func mayBeCut(groups []*suggest.Group) bool {
	counts := map[[2]string]int{}
	for _, group := range groups {
		role := [2]string{group.Call.Tenant, group.Call.Role}
		counts[role]++
		if counts[role] == maxGroupsOfRole {
			return true
		}
	}
	return len(groups) == maxGroups
}

func (v Views) countLeftOut(ctx context.Context, groups []*suggest.Group, tenant string, values parameters) (int64, error) {
	counts, err := selectRows(ctx, v, func(count *int64) []any { return []any{count} }, allowedCountQuery, values)
	if err != nil || len(counts) == 0 {
		return 0, err
	}
	leftOut := counts[0]
	for _, group := range groups {
		if (tenant == "" || group.Call.Tenant == tenant) && group.Call.Operation != api.OperationSpend {
			leftOut -= group.Calls
		}
	}
	return leftOut, nil
}

// groupRow is a row of groupsQuery.
type groupRow struct {
	suggest.Group
	observed          bool
	reasons, messages []string
	cause, modelEntry string
	unreviewed        events.UnreviewedTool
}

func (r *groupRow) fields() []any {
	call := &r.Call
	return []any{
		&call.Tenant, &call.Role, &call.Team, &call.Tool, (*string)(&call.Operation), &call.Metering.ByRemit, &call.Metering.Forwarded,
		&call.ClaimedSchemaHash,
		&r.observed, &r.reasons, &r.cause, &r.unreviewed.Server, &r.unreviewed.Name, &r.unreviewed.SchemaHash, &r.unreviewed.ReadOnlyHint,
		&r.modelEntry,
		&call.KeyID, &call.User, &call.Agent, &call.AgentVersion, &call.Model, &call.Asserted.User, &call.Asserted.Agent, &r.messages,
		&r.Class, &r.Calls, &r.Users, optionalTime{&r.Last}, (*int64)(&r.MaxHold), (*int64)(&r.MaxCost), &r.MaxLatencyMS,
		&call.MaxOutputTokens, &r.Disputed, (*string)(&r.Would.Decision), (*string)(&r.Would.Reason), &r.Would.Limit,
	}
}

// group puts the observation together from its columns.
func (r *groupRow) group() *suggest.Group {
	if !r.observed {
		return &r.Group
	}
	r.Observation = &events.Observation{Cause: api.ApprovalCause(r.cause)}
	for i, reason := range r.reasons {
		denial := api.Would{Decision: api.Deny, Reason: api.Reason(reason), Message: r.messages[i]}
		r.Observation.Denials = append(r.Observation.Denials, denial)
	}
	if r.unreviewed.Server != "" {
		r.Observation.Unreviewed = &r.unreviewed
	}
	if r.modelEntry != "" {
		r.Observation.Model = []byte(r.modelEntry)
	}
	return &r.Group
}
