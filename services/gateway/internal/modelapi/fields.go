package modelapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
)

// maxUnknownFields bounds the names that go on one call's record.
const maxUnknownFields = 16

// unmeterable says why each of these fields is refused, whatever the policy's extra_fields say.
var unmeterable = map[string]string{
	"background": "a background response reports its usage after the request has ended",
	"prompt":     "a stored prompt can bring a model and tools that Remit does not see",
	"thread":     "a thread can bring tools and content that Remit does not see",
	"audio":      "audio tokens have prices of their own",
}

// guarded are the fields with which some provider grants power or changes the price. Each is refused on an endpoint
// that does not know it, unless the model's extra_fields list it.
var guarded = []struct {
	effect string
	names  []string
}{
	{"can choose another model, provider or account", strings.Fields(`fallbacks models route provider preset model_list user_config
		context_window_fallback_dict context_window_fallbacks content_policy_fallbacks api_base base_url api_key custom_llm_provider deployment_id`)},
	{"can make the provider run tools", strings.Fields(`mcp_servers web_search_options search_parameters enable_search plugins data_sources
		datasources connectors compound_custom multi_agent`)},
	{"can bring in what the provider has stored", strings.Fields(`previous_response_id conversation container cached_content`)},
	{"can change the price", strings.Fields(`speed inference_geo billing_policy access_programs background_options deferred`)},
	{"can raise the output past its cap", strings.Fields(`best_of max_tokens max_completion_tokens max_output_tokens max_new_tokens
		n_predict num_predict generation_config generationconfig`)},
	{"can carry any other field", strings.Fields(`extra_body extra_headers extra_query`)},
}

func guardedEffect(name string) string {
	for _, group := range guarded {
		if slices.ContainsFunc(group.names, func(listed string) bool { return strings.EqualFold(listed, name) }) {
			return group.effect
		}
	}
	return ""
}

var plainName = regexp.MustCompile(`^[A-Za-z_-]{1,40}\d{0,2}(_\d{1,8}){0,3}$`)

// shown returns a name from the request if it looks like one of the protocol's, and not like anything private.
func shown(name string) string {
	if !plainName.MatchString(name) {
		return "(unreadable)"
	}
	return name
}

func (p *Plan) checkFields() {
	for _, member := range p.root.members() {
		switch name, why := member.name, unmeterable[strings.ToLower(member.name)]; {
		case !member.isSet():
		case why != "":
			p.cannotMeter("the field "+name, why)
		case !p.knows(name):
			p.checkUnknownField(name)
		}
	}
	if slices.ContainsFunc(p.get("modalities").items(), func(modality *node) bool { return modality.text() != "text" }) {
		p.cannotMeter("output other than text", unmeterable["audio"])
	}
}

// knows is also true for a field of the call that a count is for, since clients ask for a count with the call's own body.
func (p *Plan) knows(name string) bool {
	for _, endpoint := range []*Endpoint{Responses, Messages} {
		if endpoint.Counter == p.Endpoint && slices.Contains(endpoint.known, name) {
			return true
		}
	}
	return slices.Contains(p.known, name) || slices.Contains(p.Target.ExtraFields, name)
}

func (p *Plan) checkUnknownField(name string) {
	const advice = "; if it does nothing of the kind here, list it in the model's extra_fields"
	if len(p.UnknownFields) < maxUnknownFields && !slices.Contains(p.UnknownFields, shown(name)) {
		p.UnknownFields = append(p.UnknownFields, shown(name))
	}
	if effect := guardedEffect(name); effect != "" {
		p.cannotMeter("the field "+shown(name), "it "+effect+advice)
	} else if p.Target.UnknownFields == policy.RefuseUnknownFields {
		p.cannotMeter("the field "+shown(name), "it is not known, and could change the cost"+advice)
	}
}
