// Package sqlcheck refuses analysts' queries that would get around the limits on ClickHouse's settings.
//
// A settings profile constrains what a query may set, but ClickHouse checks no constraint on a setting that is reset
// with "= DEFAULT", or that is set in a subquery. So the text of each query is checked here before it is sent: by
// package chengine for the analysts' port, and by the audit service for `remit query`.
//
// This is a tokenizer and not a parser. It refuses any syntax that it might read differently from ClickHouse.
package sqlcheck

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Mode says which settings a query may change. In no mode may a query reset a setting to DEFAULT.
type Mode int

const (
	// AllowListOnly lets a query change only AllowedSettings and max_execution_time.
	AllowListOnly Mode = iota
	// AnySetting leaves it to ClickHouse to decide which settings a query may change.
	AnySetting
)

// AllowedSettings lists the settings that a tenant's analyst may change. They shape a result, and neither lift a limit
// nor affect how rows are filtered.
var AllowedSettings = strings.Fields(`
	join_use_nulls join_default_strictness group_by_use_nulls transform_null_in prefer_column_name_to_alias cast_keep_nullable
	aggregate_functions_null_for_empty union_default_mode session_timezone extremes limit offset log_comment
	max_result_rows max_result_bytes result_overflow_mode
	date_time_input_format date_time_output_format format_csv_delimiter format_csv_null_representation format_tsv_null_representation
	output_format_json_quote_64bit_integers output_format_json_quote_decimals output_format_json_quote_denormals
	output_format_json_named_tuples_as_objects output_format_decimal_trailing_zeros output_format_pretty_color output_format_pretty_max_rows
	output_format_arrow_string_as_string output_format_parquet_string_as_string output_format_write_statistics
	low_cardinality_allow_in_native_format select_sequential_consistency
	enable_http_compression add_http_cors_header send_progress_in_http_headers http_headers_progress_interval_ms
	http_wait_end_of_query http_write_exception_in_output_format`)

var (
	// sqlToken matches one token. An unterminated comment or quotation runs to the end, so the text is scanned only once.
	sqlToken = regexp.MustCompile(`(?s)` + strings.Join([]string{
		`--[^\n]*`,                    // a line comment
		`/\*.*?(?:\*/|$)`,             // a block comment
		`//`,                          // the start of another kind of line comment
		`'(?:[^'\\]|\\.)*'?`,          // a string
		`"(?:[^"\\]|\\.)*"?`,          // a name in double quotes
		`\x60(?:[^\x60\\]|\\.)*\x60?`, // a name in backquotes
		`\w+`,                         // a word or a number
		`\S`,                          // any other character
	}, "|"))
	// mentionsSet matches wherever SET or SETTINGS could be a keyword. A query without a match cannot change a setting.
	mentionsSet = regexp.MustCompile(`(?i)set(tings)?\b`)
	// settingsKeyword matches the token SETTINGS, even where it follows a number without a space, as in "SELECT
	// 1SETTINGS".
	settingsKeyword = regexp.MustCompile(`^(\d\w*)?settings$`)
	// assignment matches "name = value" in tokens that are joined by spaces. The value is a number, a word or a string.
	// The first group is the name, and the second is the start of the token after the value, which is a comma if more
	// assignments follow.
	assignment = regexp.MustCompile(`^(\w+) = (?:- )?(?:\w+(?: \. \w+)?|')(?: ([,);]|\w)|$)`)

	errReset             = errors.New("a query may not reset a setting to DEFAULT; give the value, or leave the setting out")
	errUnsupportedSyntax = errors.New("a query that has the word SET or SETTINGS may use only ASCII outside quotes, plain quotes, " +
		"and comments with -- or one /* */")
	errMalformedClause = errors.New("SETTINGS must be followed by name = value, with a number, a word or a string for each value")
)

// maxAssignmentTokens is the length of the longest assignment with the token after it: name = - 1 . 5 ,
const maxAssignmentTokens = 7

// Check returns an error, worded for the analyst, if a query resets a setting or changes one that the mode does not
// allow.
func Check(sql string, mode Mode) error {
	if !mentionsSet.MatchString(sql) {
		return nil
	}
	tokens, err := tokenize(sql)
	if err != nil {
		return err
	}
	for i, token := range tokens {
		if token == "default" && i > 0 && tokens[i-1] == "=" {
			return errReset
		}
	}
	if mode == AnySetting {
		return nil
	}
	for i, token := range tokens {
		isSystemTable := i >= 2 && tokens[i-2] == "system" && tokens[i-1] == "." // system.settings is a table, not a clause.
		if isSystemTable || !settingsKeyword.MatchString(token) {
			continue
		}
		if err := checkAssignments(tokens[i+1:]); err != nil {
			return err
		}
	}
	return nil
}

// tokenize drops comments, puts words in lower case, and replaces each quotation with its opening quote. It refuses
// ClickHouse's rarer kinds of strings, comments and white space, so that it cannot disagree with ClickHouse about where
// one ends.
func tokenize(sql string) ([]string, error) {
	var tokens []string
	previousEnd := -1
	for _, span := range sqlToken.FindAllStringIndex(sql, -1) {
		start, end := span[0], span[1]
		token := sql[start:end]
		isQuoted := strings.ContainsAny(token[:1], "'\"`")
		switch {
		case strings.HasPrefix(token, "--"):
			// A line comment is dropped.
		case strings.HasPrefix(token, "/*"):
			// So is a block comment, unless it is nested: ClickHouse would end it later than sqlToken does.
			if strings.Contains(token[2:], "/*") {
				return nil, errUnsupportedSyntax
			}
		case token == "//" || token == "#" || token == "$" || token[0] < ' ' || token[0] > '~':
			return nil, errUnsupportedSyntax
		case isQuoted && start == previousEnd && sql[start-1] == token[0]:
			// A doubled quote is an escaped one, so this continues the previous quotation.
		case isQuoted:
			tokens = append(tokens, token[:1])
		default:
			tokens = append(tokens, strings.ToLower(token))
		}
		previousEnd = end
	}
	return tokens, nil
}

// checkAssignments checks the comma-separated assignments at the start of the tokens against the allow-list.
func checkAssignments(tokens []string) error {
	for {
		next := tokens[:min(len(tokens), maxAssignmentTokens)]
		match := assignment.FindStringSubmatch(strings.Join(next, " "))
		if match == nil {
			return errMalformedClause
		}
		matched, name, following := match[0], match[1], match[2]
		// max_execution_time is safe: ClickHouse takes it only from the outer query, where it does check the constraint.
		if name != "max_execution_time" && !slices.Contains(AllowedSettings, name) {
			return fmt.Errorf("the setting %.64s is not one that an analyst may change", name)
		}
		if following != "," {
			return nil
		}
		matchedTokens := strings.Count(matched, " ") + 1
		tokens = tokens[matchedTokens:]
	}
}
