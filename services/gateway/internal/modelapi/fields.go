package modelapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/services/gateway/internal/modelapi/jsondoc"
)

// maxUnknownFields limits the names of unknown fields that are logged for one call.
const maxUnknownFields = 16

// unmeterable gives the reason why each of these fields is refused, even if the model's extra_fields list it.
var unmeterable = map[string]string{
	"background": "a background response reports its usage after the request has ended",
	"prompt":     "a stored prompt can bring a model and tools that Remit does not see",
	"thread":     "a thread can bring tools and content that Remit does not see",
	"audio":      "audio tokens have prices of their own",
}

// riskyFields are the fields with which some provider widens what a call can do, or changes its price. Each is refused
// on an endpoint that does not know it, unless the model's extra_fields list it.
var riskyFields = []struct {
	effect string
	names  []string
}{
	{"can choose another model, provider or account", strings.Fields(`fallbacks models route provider preset model_list user_config
		context_window_fallback_dict context_window_fallbacks content_policy_fallbacks api_base base_url api_key custom_llm_provider
		deployment_id`)},
	{"can make the provider run tools", strings.Fields(`mcp_servers web_search_options search_parameters enable_search plugins data_sources
		datasources connectors compound_custom multi_agent`)},
	{"can bring in what the provider has stored", strings.Fields(`previous_response_id conversation container cached_content`)},
	{"can change the price", strings.Fields(`speed inference_geo billing_policy access_programs background_options deferred`)},
	{"can raise the output past its cap", strings.Fields(`best_of max_tokens max_completion_tokens max_output_tokens max_new_tokens
		n_predict num_predict generation_config generationconfig`)},
	{"can carry any other field", strings.Fields(`extra_body extra_headers extra_query`)},
}

// riskOf returns what a field among riskyFields can do, or "" for any other field.
func riskOf(name string) string {
	for _, group := range riskyFields {
		if slices.ContainsFunc(group.names, func(listed string) bool { return strings.EqualFold(listed, name) }) {
			return group.effect
		}
	}
	return ""
}

var plainName = regexp.MustCompile(`^[A-Za-z_-]{1,40}\d{0,2}(_\d{1,8}){0,3}$`)

// loggable returns a name from the request if it looks like part of a protocol, and otherwise a placeholder. The log
// cannot be erased, so a name that could be a secret or personal data must stay out of it.
func loggable(name string) string {
	if !plainName.MatchString(name) {
		return "(unreadable)"
	}
	return name
}

func (p *Plan) checkFields() {
	for _, member := range p.root.Members() {
		name := member.Name()
		why := unmeterable[strings.ToLower(name)]
		switch {
		case !member.IsSet():
		case why != "":
			p.cannotMeter("the field "+name, why)
		case !p.knows(name):
			p.checkUnknownField(name)
		}
	}
	if slices.ContainsFunc(p.Get("modalities").Items(), func(modality *jsondoc.Node) bool { return modality.Text() != "text" }) {
		p.cannotMeter("output other than text", unmeterable["audio"])
	}
}

// knows reports whether a field's effect on the cost is understood. An endpoint that counts tokens also knows the fields
// of the endpoints that it counts for, because clients send it the body of the real call.
func (p *Plan) knows(name string) bool {
	if slices.Contains(p.KnownFields, name) || slices.Contains(p.Target.ExtraFields, name) {
		return true
	}
	return slices.ContainsFunc(p.Protocol.Endpoints(), func(endpoint *Endpoint) bool {
		return endpoint.Counter == p.Endpoint && slices.Contains(endpoint.KnownFields, name)
	})
}

func (p *Plan) checkUnknownField(name string) {
	const advice = "; if it does nothing of the kind here, list it in the model's extra_fields"
	if len(p.UnknownFields) < maxUnknownFields && !slices.Contains(p.UnknownFields, loggable(name)) {
		p.UnknownFields = append(p.UnknownFields, loggable(name))
	}
	if effect := riskOf(name); effect != "" {
		p.cannotMeter("the field "+loggable(name), "it "+effect+advice)
	} else if p.Target.UnknownFields == policy.RefuseUnknownFields {
		p.cannotMeter("the field "+loggable(name), "it is not known, and could change the cost"+advice)
	}
}
