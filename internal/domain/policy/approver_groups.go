package policy

import (
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
)

// GroupPrefix starts an entry in a list of approvers that stands for the members of an identity provider's group.
const GroupPrefix = "group:"

// IsGroup reports whether an entry in a list of approvers is a group.
func IsGroup(entry string) bool { return strings.HasPrefix(entry, GroupPrefix) }

// NamesGroups reports whether any of the approvers is a group.
func (a *ApprovalPolicy) NamesGroups() bool { return slices.ContainsFunc(a.Approvers, IsGroup) }

// ProvidersOfPeople returns the identity providers that have a rule for people.
func (p *Policy) ProvidersOfPeople() (providers []*IdentityProvider) {
	for i := range p.Document.IdentityProviders {
		provider := &p.Document.IdentityProviders[i]
		if slices.ContainsFunc(provider.Rules, func(rule IdentityRule) bool { return !rule.IsForWorkloads() }) {
			providers = append(providers, provider)
		}
	}
	return providers
}

// NamesByEmail reports whether the provider's people are named by their email address, which is then in lower case.
func (p *IdentityProvider) NamesByEmail() bool { return p.UserClaim == "" || p.UserClaim == "email" }

// ApproverGroup returns the group that an entry in a list of approvers stands for, and whose group it is. The entry is
// group:NAME@PROVIDER, or group:NAME if only one provider has rules for people. For anything else the provider is nil,
// so that one provider's group never passes for another's of the same name.
func (p *Policy) ApproverGroup(entry string) (provider *IdentityProvider, group string) {
	name, isGroup := strings.CutPrefix(entry, GroupPrefix)
	if !isGroup {
		return nil, ""
	}
	providers := p.ProvidersOfPeople()
	for _, provider := range providers {
		if group, isQualified := strings.CutSuffix(name, "@"+provider.Name); isQualified {
			return provider, group
		}
	}
	if len(providers) != 1 {
		return nil, ""
	}
	return providers[0], name
}

// ApproverGroupOf returns the first of an approval policy's groups that the holder of a key is in, as the entry is
// written, or "". Groups count only for a person's own key, and not for a workload that acts for them.
func (p *Policy) ApproverGroupOf(approval *ApprovalPolicy, holder api.Identity) string {
	if approval == nil || len(holder.Groups) == 0 || holder.ActsForPerson() {
		return ""
	}
	for _, entry := range approval.Approvers {
		provider, group := p.ApproverGroup(entry)
		if provider != nil && provider.Issuer == holder.Person.Issuer && slices.Contains(holder.Groups, group) {
			return entry
		}
	}
	return ""
}

// hasApproverGroup reports whether an approval policy lists a group with this name, of whichever provider.
func (p *Policy) hasApproverGroup(name string) bool {
	for _, approval := range p.Document.ApprovalPolicies {
		for _, entry := range approval.Approvers {
			if provider, group := p.ApproverGroup(entry); provider != nil && group == name {
				return true
			}
		}
	}
	return false
}
