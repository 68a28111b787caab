package bills

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/pricetable"
)

// domains holds the domain of each provider's own API.
var domains = map[policy.ModelAPI]string{policy.OpenAI: "openai.com", policy.Anthropic: "anthropic.com"}

// resellers lists the domains of the clouds and marketplaces that serve the providers' models, and send their own bills.
var resellers = []string{"azure.com", "azure.us", "azure.cn", "amazonaws.com", "api.aws", "googleapis.com", "openrouter.ai"}

// provider tells the calls that one provider bills from all others.
type provider struct {
	name policy.ModelAPI
	// models holds the modelName of each of its models that the bill or the price table has, and of their aliases.
	models map[string]bool
	// otherDomains holds the domains of everybody else who is known to send a bill.
	otherDomains []string
}

func newProvider(name policy.ModelAPI, billed map[string]bool, usage []Usage) *provider {
	p := &provider{name: name, models: billed, otherDomains: slices.Clone(resellers)}
	for _, model := range pricetable.BuiltIn().Models {
		if strings.HasPrefix(model.Catalog, string(name)+"/") {
			p.models[askedName(&model)] = true
		} else if host := model.Address().Hostname(); host != "" && !slices.Contains(p.otherDomains, host) {
			p.otherDomains = append(p.otherDomains, host)
		}
	}
	// The calls of a hosted tool have no answer of their own, so they are known only by the alias that was asked for.
	for _, used := range usage {
		if used.UpstreamModel != "" && p.models[modelName(used.UpstreamModel)] {
			p.models[askedName(used.entry())] = true
		}
	}
	return p
}

// entry returns the entry under which the calls were made. An observed call may have had none in the policy.
func (u *Usage) entry() *policy.Model {
	if listed := u.Policy.Models[u.Model]; listed != nil {
		return listed
	}
	return pricetable.BuiltIn().Unlisted(u.Policy, u.Tenant, u.Model)
}

func askedName(entry *policy.Model) string {
	return modelName(cmp.Or(entry.UpstreamModel, entry.ModelID))
}

// bills reports whether the provider bills a group of calls, and returns the name of their model or tool.
//
// The address in the policy decides where it can. An unknown host may be a company's own gateway, and a model without an
// address is called by the agent itself, so for those the model's name decides. assumedHost is then the unknown host.
func (p *provider) bills(used *Usage) (name, assumedHost string, isBilled bool) {
	entry := used.entry()
	asked := askedName(entry)
	name = cmp.Or(modelName(used.UpstreamModel), asked)

	address := entry.Address()
	isAt := func(domain string) bool {
		return strings.HasSuffix("."+strings.ToLower(address.Hostname()), "."+domain)
	}
	isAzure := address.Query().Has("api-version") || strings.Contains(strings.ToLower(address.Path), "/deployments/")
	switch {
	case isAt(domains[p.name]):
	case entry.Cloud != "" || isAzure || slices.ContainsFunc(p.otherDomains, isAt):
		return "", "", false
	case p.models[name] || p.models[asked]:
		assumedHost = address.Host
	default:
		return "", "", false
	}
	if used.Tool != "" {
		name = toolName(used.Tool)
	}
	return name, assumedHost, name != ""
}
