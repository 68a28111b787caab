package openapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/apirequest"
	"github.com/remit-gateway/remit/internal/domain/preview"
	"github.com/remit-gateway/remit/internal/domain/secretlike"
)

// The lengths, in characters, to which a description's texts are cut. OpenAI's API takes 1,024 for a tool.
const (
	maxToolDescription  = 1000
	maxFieldDescription = 500
	maxTitle            = 100
)

// maxSummarized is how many arguments a summary names after the path.
const maxSummarized = 4

// prose returns a description's text as one line in which nothing is hidden from a person who reviews it.
func prose(text string, maxLength int) string {
	text = strings.ReplaceAll(strings.Join(strings.Fields(text), " "), api.SecretPrefix, "[redacted]")
	text, _ = preview.Shorten(preview.Line(text), maxLength)
	return text
}

// description returns what a model is told about an operation.
func (o *operation) description() string {
	title, details := strings.TrimSpace(asText(o.fields["summary"])), strings.TrimSpace(asText(o.fields["description"]))
	text := cmp.Or(details, title, o.String())
	if details != "" && !strings.HasPrefix(details, title) {
		text = strings.TrimSuffix(title, ".") + ". " + details
	}
	if isTrue(o.fields["deprecated"]) {
		text = "Deprecated. " + text
	}
	return prose(text, maxToolDescription)
}

// withoutBraces keeps a text from being read as a summary's placeholder.
var withoutBraces = strings.NewReplacer("{", "(", "}", ")")

// summary returns what an approver reads. It always has the method and the path, because the title is only a claim.
func (o *operation) summary(path string, shown []*input) string {
	text := o.method + " " + apirequest.Placeholder.ReplaceAllStringFunc(prose(path, maxToolDescription), func(placeholder string) string {
		if slices.ContainsFunc(shown, func(in *input) bool { return "{"+in.argument+"}" == placeholder }) {
			return placeholder
		}
		return withoutBraces.Replace(placeholder)
	})
	if title := strings.TrimSuffix(prose(asText(o.fields["summary"]), maxTitle), "."); title != "" {
		text = withoutBraces.Replace(title) + ": " + text
	}
	others := slices.DeleteFunc(slices.Clone(shown), func(in *input) bool { return in.in == inPath || in.in == inHeader })
	if required := slices.DeleteFunc(slices.Clone(others), func(in *input) bool { return !in.required }); len(required) > 0 {
		others = required
	}
	var values []string
	for _, in := range others[:min(len(others), maxSummarized)] {
		values = append(values, in.argument+" {"+in.argument+"}")
	}
	if values == nil {
		return text
	}
	return text + " with " + strings.Join(values, ", ")
}

// shownInputs returns the inputs that an approver may see: those that do not look like a secret, or like holding one.
func (b *builder) shownInputs(defs object) []*input {
	return slices.DeleteFunc(slices.Clone(b.inputs), func(in *input) bool {
		return in.looksSecret() || holdsSecret(in.schema, defs, map[string]bool{})
	})
}

// looksSecret reports whether an input's name suggests a secret. In a path, a name such as issueKey is an id, without
// which an approver cannot tell what a call changes, so its words are read as one.
func (in *input) looksSecret() bool {
	if in.in == inPath {
		return secretlike.Name(strings.Join(secretlike.Words(in.name), ""))
	}
	return secretlike.Name(in.name)
}

// holdsSecret reports whether any part of a converted schema is marked or named as a secret.
func holdsSecret(value any, defs object, followed map[string]bool) bool {
	schema := asObject(value)
	isMarked := schema["format"] == "password" || schema["writeOnly"] == true
	if isMarked || slices.ContainsFunc(sortedKeys(asObject(schema["properties"])), secretlike.Name) {
		return true
	}
	inner := slices.Clone(asList(value))
	for _, member := range schema {
		inner = append(inner, member)
	}
	if name, isRef := strings.CutPrefix(asText(schema["$ref"]), "#/$defs/"); isRef && !followed[name] {
		followed[name] = true
		inner = append(inner, defs[name])
	}
	return slices.ContainsFunc(inner, func(part any) bool { return holdsSecret(part, defs, followed) })
}
