package modelapi

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
)

// The two names of a chat request's output cap. OpenAI's newer models refuse the old one. Many other servers refuse
// or ignore the new one.
const newChatCap, oldChatCap = "max_completion_tokens", "max_tokens"

// Dialect is what a chat server has shown of the parameters that Remit adds. The zero Dialect is the first guess.
type Dialect struct {
	// OtherCap is set if it takes the cap under the name that Remit did not guess.
	OtherCap bool
	// NoStreamOptions is set if it refuses stream_options. Such servers report a stream's usage unasked.
	NoStreamOptions bool
}

// Body is what the provider is sent. All that Remit has no reason to change stays as it was written, byte for byte.
func (p *Plan) Body(dialect Dialect) []byte { return p.root.edited(p.allEdits(dialect)) }

func (p *Plan) allEdits(dialect Dialect) []edit {
	edits := slices.Concat(p.edits, p.capEdits(dialect))
	for _, next := range p.fallbacks {
		edits = append(edits, edit{next.entry, "max_tokens", integer(cmp.Or(next.outputTokens, p.OutputTokens))})
	}
	if !p.asksForUsage() || dialect.NoStreamOptions {
		return edits
	}
	if options := p.get("stream_options"); options.kind() == '{' {
		return append(edits, edit{options, "include_usage", "true"})
	}
	return append(edits, edit{p.root, "stream_options", `{"include_usage":true}`})
}

// asksForUsage is true for a chat stream whose client has not asked for usage, since none is reported unless someone does.
func (p *Plan) asksForUsage() bool {
	return p.Endpoint == Chat && p.has("stream") && p.get("stream_options").at("include_usage").kind() != 't'
}

// capEdits make sure that the provider has the cap that the hold rests on.
func (p *Plan) capEdits(dialect Dialect) (edits []edit) {
	if p.outputCaps == nil || p.onlyFillsCache() {
		return nil
	}
	limit := integer(p.OutputTokens)
	if p.addsCap() {
		edits = append(edits, edit{p.root, p.capName(dialect), limit})
	}
	for _, name := range p.outputCaps {
		if asked := p.get(name).count(); p.has(name) && (asked < 1 || asked > p.OutputTokens) {
			edits = append(edits, edit{p.root, name, limit})
		}
	}
	if p.OutputTokens < p.AskedOutputTokens && p.thinkingBudget() >= p.OutputTokens {
		edits = append(edits, edit{p.get("thinking"), "budget_tokens", integer(max(p.OutputTokens/2, minThinkingTokens))})
	}
	return edits
}

func (p *Plan) addsCap() bool { return !slices.ContainsFunc(p.outputCaps, p.has) }

func (p *Plan) capName(dialect Dialect) string {
	if p.Endpoint == Chat && (isOpenAI(p.Target) || isAzure(p.Target)) == dialect.OtherCap {
		return oldChatCap
	}
	return p.outputCaps[0]
}

// Adapt returns another dialect to try, if a provider's error names a parameter that Remit has added.
// Each part of a dialect changes once at most, so that trying again comes to an end.
func (p *Plan) Adapt(tried Dialect, status int, answer []byte) (next Dialect, found bool) {
	next = tried
	switch {
	case p.Endpoint != Chat || (status != http.StatusBadRequest && status != http.StatusUnprocessableEntity):
	case p.asksForUsage() && !tried.NoStreamOptions && (bytes.Contains(answer, []byte("stream_options")) || bytes.Contains(answer, []byte("include_usage"))):
		next.NoStreamOptions = true
	case p.addsCap() && bytes.Contains(answer, []byte(newChatCap)): // whether it refuses that name or asks for it
		next.OtherCap = true
	}
	return next, next != tried
}
