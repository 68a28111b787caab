package chengine

import (
	"fmt"
	"strings"
	"time"

	"github.com/remit-gateway/remit/internal/domain/sqlcheck"
)

// limits are what one analyst may use.
type limits struct {
	// queryTime bounds one query, from reading its text to sending its last row.
	queryTime time.Duration
	// memoryBytes is for all of their queries together, and diskBytes for what those spill.
	memoryBytes, diskBytes int64
	// running is how many of their queries run at once.
	running int
	// anySetting is whether they may change settings that are not in sqlcheck.AllowedSettings.
	anySetting bool
	// quota is the most query time that they can save up, and hourlyQuota what they gain in an hour. Zero means no quota.
	quota, hourlyQuota time.Duration
}

var (
	analystLimits = limits{queryTime: 5 * time.Minute, memoryBytes: 4 << 30, diskBytes: 8 << 30, running: 8, anySetting: true}
	tenantLimits  = limits{queryTime: 30 * time.Second, memoryBytes: 1 << 30, diskBytes: 1 << 30, running: 1, quota: 5 * time.Minute, hourlyQuota: 15 * time.Minute}
)

// AnalystProfile is AnalystUser's settings profile, "analyst", as XML for a server's users file.
func AnalystProfile() string {
	return analystLimits.profile("analyst", "", "<dialect><const/></dialect>") // sqlcheck.Check reads no other
}

// tenantProfile turns off the indexes on run_id, since the count of rows read would tell whether another tenant has a run with some id.
// It has the row policy applied before anything else sees a row, and keeps one tenant's filtered reads out of the cache that all share.
func tenantProfile() string {
	const settings = `<readonly>1</readonly><max_threads>1</max_threads><max_concurrent_queries_for_user>3</max_concurrent_queries_for_user>
		<cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
		<use_skip_indexes>0</use_skip_indexes><apply_row_policy_after_final>0</apply_row_policy_after_final>
		<use_query_condition_cache>0</use_query_condition_cache>`
	return tenantLimits.profile("tenant", settings, changeable(sqlcheck.AllowedSettings...))
}

// definerProfile is in force beneath the views, where it takes only the named settings from the user who asked.
// Another, such as additional_table_filters, could run that user's own expressions with the definer's rights.
func definerProfile() string {
	inherited := changeable("max_threads", "use_skip_indexes", "apply_row_policy_after_final", "use_query_condition_cache")
	return "<definer><profile>default</profile><readonly>1</readonly><constraints>" + inherited + "</constraints></definer>"
}

func changeable(settings ...string) string {
	var constraints strings.Builder
	for _, name := range settings {
		fmt.Fprintf(&constraints, "<%[1]s><changeable_in_readonly/></%[1]s>", name)
	}
	return constraints.String()
}

// profile lets a query lower each limit, but not to 0, which would mean none.
func (l limits) profile(name, settings, constraints string) string {
	for _, limit := range []struct {
		setting string
		max     int64
	}{
		{"max_execution_time", int64(l.queryTime.Seconds())}, {"max_memory_usage", l.memoryBytes},
		{"max_memory_usage_for_user", l.memoryBytes}, {"max_temporary_data_on_disk_size_for_user", l.diskBytes},
	} {
		settings += fmt.Sprintf("<%[1]s>%[2]d</%[1]s>", limit.setting, limit.max)
		constraints += fmt.Sprintf("<%[1]s><min>1</min><max>%[2]d</max><changeable_in_readonly/></%[1]s>", limit.setting, limit.max)
	}
	return fmt.Sprintf("<%[1]s><profile>default</profile>%[2]s<constraints>%[3]s</constraints></%[1]s>", name, settings, constraints)
}
