package chengine

import (
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/sqlcheck"
)

// limits says what one analyst user may consume.
type limits struct {
	// queryTimeout limits one query, from reading its text to sending its last row.
	queryTimeout time.Duration
	// maxMemoryBytes limits the memory of all of the user's queries together, and maxDiskBytes what they spill to disk.
	maxMemoryBytes, maxDiskBytes int64
	// maxRunning limits how many of the user's queries run at once.
	maxRunning int
	// settings says which of ClickHouse's settings the user's queries may change.
	settings sqlcheck.Mode
	// hourlyQuota is the query time that the user gains in an hour, or zero for no quota. quotaBurst is how much can be
	// saved up.
	hourlyQuota, quotaBurst time.Duration
}

var (
	// analystLimits apply to AnalystUser.
	analystLimits = limits{
		queryTimeout:   5 * time.Minute,
		maxMemoryBytes: 4 << 30,
		maxDiskBytes:   8 << 30,
		maxRunning:     8,
		settings:       sqlcheck.AnySetting,
	}
	// tenantLimits apply to each tenant's analyst.
	tenantLimits = limits{
		queryTimeout:   30 * time.Second,
		maxMemoryBytes: 1 << 30,
		maxDiskBytes:   1 << 30,
		maxRunning:     1,
		settings:       sqlcheck.AllowListOnly,
		hourlyQuota:    15 * time.Minute,
		quotaBurst:     5 * time.Minute,
	}
	// pageLimits apply to all requests for /play and /ping together, which need no credentials.
	pageLimits = limits{queryTimeout: 10 * time.Second, maxRunning: 8}
)

// AnalystProfile returns AnalystUser's settings profile, named "analyst", as XML for a server's users file.
func AnalystProfile() string {
	// The dialect is fixed because sqlcheck understands only ClickHouse's own SQL.
	return analystLimits.profile("analyst", "", "<dialect><const/></dialect>")
}

// tenantProfile returns the profile of tenants' analysts. Three of its settings keep tenants apart:
//
//   - Skip indexes are off, because the number of rows read would reveal whether another tenant has a run with a given id.
//   - The row policy is applied before FINAL, so that nothing else sees another tenant's row.
//   - The query condition cache is off, because all users share it, and one tenant's filtered reads must stay out of it.
func tenantProfile() string {
	const settings = `<readonly>1</readonly><max_threads>1</max_threads><max_concurrent_queries_for_user>3</max_concurrent_queries_for_user>
		<cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
		<use_skip_indexes>0</use_skip_indexes><apply_row_policy_after_final>0</apply_row_policy_after_final>
		<use_query_condition_cache>0</use_query_condition_cache>`
	return tenantLimits.profile("tenant", settings, changeable(sqlcheck.AllowedSettings...))
}

// definerProfile returns the profile that applies when a view reads a table. It takes only the listed settings from the
// user who sent the query. Others, such as additional_table_filters, could run that user's own expressions with the
// definer's rights.
func definerProfile() string {
	inherited := changeable("max_threads", "use_skip_indexes", "apply_row_policy_after_final", "use_query_condition_cache")
	return "<definer><profile>default</profile><readonly>1</readonly><constraints>" + inherited + "</constraints></definer>"
}

// changeable returns the constraints that let a read-only user change the given settings.
func changeable(settings ...string) string {
	var constraints strings.Builder
	for _, name := range settings {
		fmt.Fprintf(&constraints, "<%[1]s><changeable_in_readonly/></%[1]s>", name)
	}
	return constraints.String()
}

// profile returns a settings profile with the given XML for settings and constraints, to which it adds the limits that
// ClickHouse enforces. A query may lower each limit, but not to 0, which would mean no limit.
func (l limits) profile(name, settings, constraints string) string {
	enforced := []struct {
		setting string
		max     int64
	}{
		{"max_execution_time", int64(l.queryTimeout.Seconds())},
		{"max_memory_usage", l.maxMemoryBytes},
		{"max_memory_usage_for_user", l.maxMemoryBytes},
		{"max_temporary_data_on_disk_size_for_user", l.maxDiskBytes},
	}
	for _, limit := range enforced {
		settings += fmt.Sprintf("<%[1]s>%[2]d</%[1]s>", limit.setting, limit.max)
		constraints += fmt.Sprintf("<%[1]s><min>1</min><max>%[2]d</max><changeable_in_readonly/></%[1]s>", limit.setting, limit.max)
	}
	return fmt.Sprintf("<%[1]s><profile>default</profile>%[2]s<constraints>%[3]s</constraints></%[1]s>", name, settings, constraints)
}
