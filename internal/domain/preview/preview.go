// Package preview turns a call's arguments into text for people: a summary, redacted arguments, and strings that are
// safe to display. Agents write the arguments, so a preview must not let them hide a character, reorder text or pass
// for another line.
//
// The package is pure. Authorization and the approval service use it for what they store and show, and the gateway and
// the CLI for any untrusted text that they print.
package preview

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/internal/domain/arguments"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

const (
	// digestPrefix starts the string that takes the place of a redacted argument's value.
	digestPrefix = "digest:"
	// digestLength is the number of characters of the digest that follow the prefix.
	digestLength = 22
)

// Members splits a call's arguments into their names and values. The result is never nil: it is empty if raw is empty,
// null or not a JSON object.
func Members(raw []byte) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if jsonv2.Unmarshal(raw, &members) != nil || members == nil {
		return map[string]json.RawMessage{}
	}
	return members
}

// Text returns the content of a JSON string, and any other JSON as it is written. The result is not yet safe to
// display: pass it to [Line] or [Lines].
func Text(raw json.RawMessage) string {
	var text string
	if len(raw) == 0 || raw[0] != '"' || jsonv2.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// Redact returns a call's arguments with the value of each one that the tool does not list as visible replaced by a
// digest. The function digest must be keyed, so that a reader can tell whether two values are equal but cannot test a
// guess.
func Redact(tool *policy.Tool, raw []byte, digest func([sha256.Size]byte) string) map[string]json.RawMessage {
	members := Members(raw)
	for name, value := range members {
		if slices.Contains(tool.VisibleArguments, name) {
			continue
		}
		canonical, _ := arguments.Canonical(value) // Members has already parsed it
		members[name] = strconv.AppendQuote(nil, digestPrefix+digest(sha256.Sum256(canonical))[:digestLength])
	}
	return members
}
