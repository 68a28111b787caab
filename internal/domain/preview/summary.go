package preview

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// maxValueLength limits the characters of one argument in a summary, so that it cannot push the others out of sight.
	maxValueLength = 200
	// maxSummaryLength limits the characters of a whole summary.
	maxSummaryLength = 1500
)

// Summary fills in the placeholders of a tool's summary template from a call's parsed arguments. It also reports
// whether a value, or the summary as a whole, had to be shortened.
func Summary(tool *policy.Tool, values map[string]any) (text string, shortened bool) {
	if tool.Summary == "" {
		return defaultSummary(tool, values)
	}
	text = policy.Placeholder.ReplaceAllStringFunc(tool.Summary, func(placeholder string) string {
		value, found := lookUp(values, strings.Trim(placeholder, "{}"))
		if !found {
			return "(not given)"
		}
		shown, cut := Shorten(Line(formatValue(value)), maxValueLength)
		shortened = shortened || cut
		return shown
	})
	text, cut := Shorten(text, maxSummaryLength)
	return text, shortened || cut
}

// defaultSummary describes a call of a tool that has no summary, which a flow or a key's scope can still hold. It has no
// values, because nobody has said which of them may be shown.
func defaultSummary(tool *policy.Tool, values map[string]any) (text string, shortened bool) {
	text = "Call " + tool.ToolID
	if about, _ := Shorten(Line(cmp.Or(tool.Description, tool.DisplayName)), maxValueLength); about != "" {
		text += " (" + about + ")"
	}
	if len(values) == 0 {
		return text, false
	}
	names, shortened := Shorten(Line(strings.Join(slices.Sorted(maps.Keys(values)), ", ")), maxValueLength)
	return text + " with the arguments " + names, shortened
}

// lookUp follows a dotted path, such as "to.0.name", through objects and arrays.
func lookUp(values map[string]any, path string) (value any, found bool) {
	value = values
	for key := range strings.SplitSeq(path, ".") {
		value, found = child(value, key)
		if !found {
			return nil, false
		}
	}
	return value, true
}

// child returns an object's member by its name, or an array's element by its index.
func child(container any, key string) (value any, found bool) {
	switch container := container.(type) {
	case map[string]any:
		value, found = container[key]
		return value, found
	case []any:
		index, err := strconv.Atoi(key)
		if err == nil && index >= 0 && index < len(container) {
			return container[index], true
		}
	}
	return nil, false
}

// valueEncoding sorts the members of objects and leaves <, > and & as they are. It writes a json.Number, which holds an
// integer that is too large for int64, as a number and not as a string.
var valueEncoding = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsontext.EscapeForHTML(false),
	jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(number json.Number) ([]byte, error) { return []byte(number), nil })),
)

// formatValue returns a string as it is, and any other value as JSON.
func formatValue(value any) string {
	if text, isString := value.(string); isString {
		return text
	}
	encoded, _ := jsonv2.Marshal(value, valueEncoding) // cannot fail: the value was decoded from JSON
	return string(encoded)
}
