package chengine

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// limits are what one analyst may use.
type limits struct {
	// queryTime bounds one query, from reading its text to sending its last row.
	queryTime time.Duration
	// memoryBytes is for all of their queries together, and diskBytes for what those spill.
	memoryBytes, diskBytes int64
	// running is how many of their queries run at once.
	running int
	// quota is the most query time that they can save up, and hourlyQuota what they gain in an hour. Zero means no quota.
	quota, hourlyQuota time.Duration
}

var (
	analystLimits = limits{queryTime: 5 * time.Minute, memoryBytes: 4 << 30, diskBytes: 8 << 30, running: 8}
	tenantLimits  = limits{queryTime: 30 * time.Second, memoryBytes: 1 << 30, diskBytes: 1 << 30, running: 1, quota: 5 * time.Minute, hourlyQuota: 15 * time.Minute}
)

// tenantSettings are the settings that a tenant's analyst may change. They shape a result, and neither lift a limit nor change how rows are filtered.
const tenantSettings = `
	join_use_nulls join_default_strictness group_by_use_nulls transform_null_in prefer_column_name_to_alias cast_keep_nullable
	aggregate_functions_null_for_empty union_default_mode session_timezone extremes limit offset log_comment
	max_result_rows max_result_bytes result_overflow_mode
	date_time_input_format date_time_output_format format_csv_delimiter format_csv_null_representation format_tsv_null_representation
	output_format_json_quote_64bit_integers output_format_json_quote_decimals output_format_json_quote_denormals
	output_format_json_named_tuples_as_objects output_format_decimal_trailing_zeros output_format_pretty_color output_format_pretty_max_rows
	output_format_arrow_string_as_string output_format_parquet_string_as_string output_format_write_statistics
	low_cardinality_allow_in_native_format select_sequential_consistency
	enable_http_compression add_http_cors_header send_progress_in_http_headers http_headers_progress_interval_ms
	http_wait_end_of_query http_write_exception_in_output_format`

// AnalystProfile is AnalystUser's settings profile, "analyst", as XML for a server's users file.
func AnalystProfile() string { return analystLimits.profile("analyst", "", "") }

// tenantProfile turns off the indexes on run_id, since the count of rows read would tell whether another tenant has a run with some id.
// It has the row policy applied before anything else sees a row, and keeps one tenant's filtered reads out of the cache that all share.
func tenantProfile() string {
	const settings = `<readonly>1</readonly><max_threads>1</max_threads><max_concurrent_queries_for_user>3</max_concurrent_queries_for_user>
		<cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
		<use_skip_indexes>0</use_skip_indexes><apply_row_policy_after_final>0</apply_row_policy_after_final>
		<use_query_condition_cache>0</use_query_condition_cache>`
	var changeable strings.Builder
	for name := range strings.FieldsSeq(tenantSettings) {
		fmt.Fprintf(&changeable, "<%[1]s><changeable_in_readonly/></%[1]s>", name)
	}
	return tenantLimits.profile("tenant", settings, changeable.String())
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

// resetsSetting matches the word DEFAULT after SET or SETTINGS, where an equals sign, a comment or unusual white space comes just before it.
// It does not skip strings and comments, so it cannot disagree with ClickHouse about where one ends.
var resetsSetting = regexp.MustCompile(`(?is)set(tings)?\b.*(=|\*/|[^ -~]) *default\b`)

// CheckSQL refuses a query that could reset a setting. ClickHouse lets "SETTINGS readonly = DEFAULT" past every constraint.
func CheckSQL(sql string) error {
	if resetsSetting.MatchString(sql) {
		return errors.New("a query may not reset a setting to DEFAULT; give the value, or leave the setting out")
	}
	return nil
}
