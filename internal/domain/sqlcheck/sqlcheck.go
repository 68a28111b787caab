// Package sqlcheck refuses analysts' queries that would change ClickHouse settings.
package sqlcheck

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ClickHouse checks no constraint on a setting that is reset with DEFAULT, or that is set in a subquery. So the text of a query is checked here.

// AllowedSettings are those that a tenant's analyst may change. They shape a result, and neither lift a limit nor change how rows are filtered.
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
	// sqlToken matches a comment, a quoted text, a word, or one other character. One that is not closed runs to the end, so the text is read once.
	sqlToken    = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|//|'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|\x60(?:[^\x60\\]|\\.)*\x60?|\w+|\S`)
	setsAnyName = regexp.MustCompile(`(?i)set(tings)?\b`)
	// settingsWord also matches the keyword where it follows a number without a space.
	settingsWord = regexp.MustCompile(`^(\d\w*)?settings$`)
	// assignment matches tokens that are joined by spaces: a name, a plain value, and what follows that.
	assignment = regexp.MustCompile(`^(\w+) = (?:- )?(?:\w+(?: \. \w+)?|')(?: ([,);]|\w)|$)`)

	errReset   = errors.New("a query may not reset a setting to DEFAULT; give the value, or leave the setting out")
	errUnusual = errors.New("a query that has the word SET or SETTINGS may use only ASCII outside quotes, plain quotes, and comments with -- or one /* */")
	errClause  = errors.New("SETTINGS must be followed by name = value, with a number, a word or a string for each value")
)

// Tenant refuses a query that changes a setting that is not on the allow-list, or resets one.
func Tenant(sql string) error { return Check(sql, false) }

func Check(sql string, anySetting bool) error {
	if !setsAnyName.MatchString(sql) {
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
	for i, token := range tokens {
		isTable := i >= 2 && tokens[i-2] == "system" && tokens[i-1] == "."
		if anySetting || isTable || !settingsWord.MatchString(token) {
			continue
		}
		if err := checkSettings(tokens[i+1:]); err != nil {
			return err
		}
	}
	return nil
}

// tokenize drops comments, puts words in lower case, and leaves only the first quote of a quoted text. It refuses ClickHouse's rarer
// kinds of strings, comments and spaces, so that the two cannot disagree about where one ends.
func tokenize(sql string) (tokens []string, err error) {
	previousEnd := -1
	for _, span := range sqlToken.FindAllStringIndex(sql, -1) {
		token := sql[span[0]:span[1]]
		isQuoted := strings.ContainsAny(token[:1], "'\"`")
		switch {
		case strings.HasPrefix(token, "--"):
		case strings.HasPrefix(token, "/*"):
			if strings.Contains(token[2:], "/*") {
				return nil, errUnusual
			}
		case token == "//" || token == "#" || token == "$" || token[0] < ' ' || token[0] > '~':
			return nil, errUnusual
		case isQuoted && span[0] == previousEnd && sql[span[0]-1] == token[0]: // a doubled quote, inside one text
		case isQuoted:
			tokens = append(tokens, token[:1])
		default:
			tokens = append(tokens, strings.ToLower(token))
		}
		previousEnd = span[1]
	}
	return tokens, nil
}

// checkSettings reads the list that the tokens start with.
func checkSettings(tokens []string) error {
	const longestAssignment = 7 // name = - 1 . 5 ,
	for {
		match := assignment.FindStringSubmatch(strings.Join(tokens[:min(len(tokens), longestAssignment)], " "))
		if match == nil {
			return errClause
		}
		// The engine reads the time limit from the outer query alone, where it does check it.
		if name := match[1]; name != "max_execution_time" && !slices.Contains(AllowedSettings, name) {
			return fmt.Errorf("the setting %.64s is not one that an analyst may change", name)
		}
		if match[2] != "," {
			return nil
		}
		tokens = tokens[strings.Count(match[0], " ")+1:]
	}
}
