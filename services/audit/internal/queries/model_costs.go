package queries

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/transport/commands"
	"github.com/remit-gateway/remit/services/audit/internal/bills"
)

// policiesQuery lists the applied policies. The text of each is in the chunks since the one before.
const policiesQuery = `
SELECT JSONExtractUInt(data, 'registry_version'), position
FROM remit.event_rows FINAL
WHERE type = 'remit.policy.applied.v1'
ORDER BY position`

const chunksQuery = `
SELECT JSONExtractInt(data, 'index'), JSONExtractString(data, 'text')
FROM remit.event_rows FINAL
WHERE type = 'remit.policy.chunk.v1' AND position > {after:UInt64} AND position <= {last:UInt64}
ORDER BY position, ordinal`

// modelCostsQuery adds up the costs of model calls and of hosted tools. Its verb stands for the registry versions at
// which policies were applied. A hosted tool that has no entry in the policy is known by its id.
const modelCostsQuery = `
SELECT toString(toDate(time, 'UTC')) AS day, toUInt64(roundDown(registry_version, CAST([%s] AS Array(UInt64)))) AS policy_version,
	tenant, model, upstream_model, tool, toInt64(count()), toString(sum(cost_usd)), toString(sumIf(cost_usd, estimated)),
	toString(sumIf(cost_usd, toDate(time + toIntervalMillisecond(least(latency_ms, 86400000)), 'UTC') > toDate(time, 'UTC')))
FROM remit.calls
WHERE ` + inPeriod + ` AND ` + ofTenant + ` AND decision = 'allow' AND model != ''
	AND (operation NOT IN ('', 'spend') OR execution_type = 'hosted' OR tool IN ('openai.web_search', 'anthropic.web_search'))
GROUP BY day, policy_version, tenant, model, upstream_model, tool`

// appliedPolicy locates a policy in the log.
type appliedPolicy struct{ version, position uint64 }

// ModelCosts returns what was metered for models and hosted tools in a period, by day. Each group of calls comes with the
// policy under which it was made, since a model's address may have changed or its entry be gone.
func (v Views) ModelCosts(ctx context.Context, span commands.Span, tenant string) ([]bills.Usage, error) {
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(aggregationSettings))
	applied, err := selectRows(ctx, v, func(p *appliedPolicy) []any { return []any{&p.version, &p.position} }, policiesQuery, nil)
	if err != nil {
		return nil, err
	}
	versions := []string{"0"}
	for _, each := range applied {
		versions = append(versions, strconv.FormatUint(each.version, 10))
	}

	type usageRow struct {
		bills.Usage
		policyVersion uint64
	}
	fields := func(r *usageRow) []any {
		return []any{&r.Day, &r.policyVersion, &r.Tenant, &r.Model, &r.UpstreamModel, &r.Tool, &r.Calls,
			usd{&r.CostUSD}, usd{&r.EstimatedUSD}, usd{&r.OvernightUSD}}
	}
	query := fmt.Sprintf(modelCostsQuery, strings.Join(versions, ","))
	rows, err := selectRows(ctx, v, fields, query, periodParameters(span, tenant, parameters{}))
	if err != nil {
		return nil, err
	}

	policies := map[uint64]*policy.Policy{}
	usage := make([]bills.Usage, len(rows))
	for i, row := range rows {
		if policies[row.policyVersion] == nil {
			if policies[row.policyVersion], err = v.modelsAt(ctx, applied, row.policyVersion); err != nil {
				return nil, err
			}
		}
		usage[i] = row.Usage
		usage[i].Policy = policies[row.policyVersion]
	}
	return usage, nil
}

// modelsAt returns a policy that has only the models of the one which was applied at a version.
func (v Views) modelsAt(ctx context.Context, applied []appliedPolicy, version uint64) (*policy.Policy, error) {
	var after, last uint64
	for _, each := range applied {
		if each.version <= version {
			after, last = last, each.position
		}
	}
	fields := func(chunk *policyChunk) []any { return []any{&chunk.index, &chunk.text} }
	chunks, err := selectRows(ctx, v, fields, chunksQuery, parameters{"after": after, "last": last})
	if err != nil || len(chunks) == 0 {
		return policy.New(new(policy.Document)), err
	}
	var stored []byte
	for _, chunk := range chunks {
		if chunk.index == 0 { // any chunks before it were never applied
			stored = nil
		}
		stored = append(stored, chunk.text...)
	}
	loaded, err := policy.Load(stored)
	if err != nil {
		return nil, err
	}
	return policy.New(&policy.Document{Models: loaded.Document.Models}), nil
}

type policyChunk struct {
	index int64
	text  string
}
