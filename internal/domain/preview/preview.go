// Package preview makes what people are shown of a call's arguments. An agent wrote them, so nothing in them can hide
// a character, reorder text, or pass for another line.
package preview

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// maxValueLength bounds the characters of one argument in a summary, so that it cannot push the others out of sight.
	maxValueLength   = 200
	maxSummaryLength = 1500

	// DigestPrefix starts what stands for an argument that is not visible.
	DigestPrefix = "digest:"
	digestLength = 22
)

// Summary fills in a tool's summary, and reports whether anything had to be cut.
func Summary(tool *policy.Tool, values map[string]any) (text string, shortened bool) {
	if tool.Summary == "" {
		return "Call " + tool.ToolID, false
	}
	text = policy.Placeholder.ReplaceAllStringFunc(tool.Summary, func(placeholder string) string {
		value, given := lookUp(values, strings.Trim(placeholder, "{}"))
		if !given {
			return "(not given)"
		}
		shown, cut := Shorten(Line(plain(value)), maxValueLength)
		shortened = shortened || cut
		return shown
	})
	text, cut := Shorten(text, maxSummaryLength)
	return text, shortened || cut
}

func lookUp(values map[string]any, path string) (value any, given bool) {
	value = values
	for key := range strings.SplitSeq(path, ".") {
		switch container := value.(type) {
		case map[string]any:
			value, given = container[key]
		case []any:
			index, err := strconv.Atoi(key)
			if given = err == nil && index >= 0 && index < len(container); given {
				value = container[index]
			}
		default:
			given = false
		}
		if !given {
			return nil, false
		}
	}
	return value, true
}

// plain is a string as it is, and any other value as JSON.
func plain(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(encoded.String())
}

// Text is a JSON string's text, and any other JSON as it is written.
func Text(raw json.RawMessage) string {
	var text string
	if len(raw) == 0 || raw[0] != '"' || jsonv2.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// Line spells out, as Go would, each character that cannot be seen. That includes line breaks.
func Line(text string) string {
	var safe strings.Builder
	for _, character := range text {
		if unicode.IsGraphic(character) {
			safe.WriteRune(character)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}
	return safe.String()
}

// Lines is Line for text that may have line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Shorten cuts text to so many characters, of which the last is then an ellipsis.
func Shorten(text string, most int) (shown string, cut bool) {
	count, end := 0, 0
	for at := range text {
		if count++; count == most {
			end = at
		} else if count > most {
			return text[:end] + "…", true
		}
	}
	return text, false
}

// Members parts arguments that are well formed into their names and values.
func Members(raw []byte) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if jsonv2.Unmarshal(raw, &members) != nil || members == nil {
		return map[string]json.RawMessage{} // no bytes at all, or null
	}
	return members
}

// Redact keeps a tool's visible arguments, and puts a keyed digest in place of each of the others.
func Redact(tool *policy.Tool, raw []byte, digest func([sha256.Size]byte) string) map[string]json.RawMessage {
	members := Members(raw)
	for name, value := range members {
		if !slices.Contains(tool.VisibleArguments, name) {
			canonical, _ := arguments.Canonical(value) // it is well formed
			members[name] = strconv.AppendQuote(nil, DigestPrefix+digest(sha256.Sum256(canonical))[:digestLength])
		}
	}
	return members
}
