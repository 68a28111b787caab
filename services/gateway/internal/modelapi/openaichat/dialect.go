package openaichat

import (
	"bytes"
	"net/http"

	"github.com/remit-gateway/remit/services/gateway/internal/modelapi"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/openai"
)

// The output cap has two names. OpenAI's newer models reject the old one, and many other servers reject or ignore the new one.
const (
	newCapField = "max_completion_tokens"
	oldCapField = "max_tokens"
)

const (
	// otherCapField is set for a server that takes the output cap under the name which Remit did not try first.
	otherCapField modelapi.Dialect = 1 << iota
	// noStreamOptions is set for a server that rejects stream_options. Such servers report a stream's usage unasked.
	noStreamOptions
)

// OutputCapField tries the new name first at OpenAI and Azure, and the old name first everywhere else.
func (Protocol) OutputCapField(plan *modelapi.Plan, dialect modelapi.Dialect) string {
	useNew := openai.IsOpenAI(plan.Target) || openai.IsAzure(plan.Target)
	if dialect&otherCapField != 0 {
		useNew = !useNew
	}
	if useNew {
		return newCapField
	}
	return oldCapField
}

// Edits asks for a stream's usage, which the provider reports only on request.
func (Protocol) Edits(plan *modelapi.Plan, dialect modelapi.Dialect) []jsondoc.Edit {
	if !addsUsageOption(plan) || dialect&noStreamOptions != 0 {
		return nil
	}
	if options := plan.Get("stream_options"); options.Kind() == '{' {
		return []jsondoc.Edit{{Object: options, Name: "include_usage", Value: "true"}}
	}
	return []jsondoc.Edit{{Object: plan.Root(), Name: "stream_options", Value: `{"include_usage":true}`}}
}

// addsUsageOption reports whether the call is a chat stream whose client has not asked for usage, so that Remit must.
func addsUsageOption(plan *modelapi.Plan) bool {
	return plan.Endpoint == Completions && plan.Has("stream") && plan.Get("stream_options").Get("include_usage").Kind() != 't'
}

// Adapt looks in a validation error for the name of a parameter that Remit added.
func (Protocol) Adapt(plan *modelapi.Plan, tried modelapi.Dialect, status int, body []byte) modelapi.Dialect {
	if status != http.StatusBadRequest && status != http.StatusUnprocessableEntity {
		return tried
	}
	mentions := func(name string) bool { return bytes.Contains(body, []byte(name)) }
	switch {
	case addsUsageOption(plan) && tried&noStreamOptions == 0 && (mentions("stream_options") || mentions("include_usage")):
		return tried | noStreamOptions
	case !plan.HasOutputCap() && mentions(newCapField): // The server either rejects the new name or asks for it.
		return tried | otherCapField
	default:
		return tried
	}
}
