package policyfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// sharedIssuers lists the issuers that give a token with any audience to anybody, each with the claims that can say which
// of its customers a token is from. The first claim is the best, since it cannot pass to someone else.
var sharedIssuers = map[string][]string{
	"https://token.actions.githubusercontent.com": {
		"repository_owner_id", "repository_owner", "repository_id", "repository", "enterprise_id", "enterprise", "workflow_ref", "sub",
	},
	"https://gitlab.com":          {"namespace_id", "namespace_path", "project_id", "project_path", "sub"},
	"https://accounts.google.com": {"hd", "email", "sub"},
}

var (
	startsInName = regexp.MustCompile(`^[A-Za-z0-9]`)
	endsInName   = regexp.MustCompile(`[A-Za-z0-9]$`)
	// anchored matches a pattern that starts at the start, and goes to the end or to a separator.
	anchored = regexp.MustCompile(`^(\(\?\w+\))?\^.*[$:/@]$`)
)

func (w *warner) warnAboutProvider(at fieldPath, provider *policy.IdentityProvider) {
	each(at.field("rules"), provider.Rules, func(at fieldPath, rule *policy.IdentityRule) {
		if when, err := w.ClaimsExpression(rule.When); rule.When != "" && err == nil {
			w.warnAboutLooseComparisons(at.field("when"), when)
			if rule.Group == "" {
				w.warnAboutStrangers(at.field("when"), provider, when)
			}
		}
		scopes := scopesOfRule(w.Policy, rule)
		raising := slices.IndexFunc(scopes, scope.RaisesLimits)
		if raising >= 0 && !rule.IsForWorkloads() && provider.Audience != "" && w.hasAgentRules() {
			w.addf(at, "gives %s to whoever holds such a person's token for %s; an agent that is handed one can exchange it "+
				"without its own, unless the token has a may_act claim", scopes[raising], provider.Audience)
		}
	})
}

// warnAboutLetterCase warns of a listed email address that a person who signs in never has, because theirs is lowered.
func (w *warner) warnAboutLetterCase() {
	if !slices.ContainsFunc(w.ProvidersOfPeople(), (*policy.IdentityProvider).NamesByEmail) {
		return
	}
	warn := func(at fieldPath, user *string) {
		if lower := api.CanonicalUser(*user); lower != *user {
			w.addf(at, "does not match that person when they sign in; write it in lower case: %s", lower)
		}
	}
	each("approvers", w.Document.Approvers, func(at fieldPath, approver *policy.Approver) { warn(at.field("user"), &approver.User) })
	each("tools", w.Document.Tools, func(at fieldPath, tool *policy.Tool) { each(at.field("allowed_users"), tool.AllowedUsers, warn) })
}

func (w *warner) hasAgentRules() bool {
	return slices.ContainsFunc(w.Document.IdentityProviders, func(provider policy.IdentityProvider) bool {
		return slices.ContainsFunc(provider.Rules, func(rule policy.IdentityRule) bool { return rule.Agent != "" })
	})
}

// warnAboutStrangers warns of a condition that lets in everybody whom the issuer knows.
func (w *warner) warnAboutStrangers(at fieldPath, provider *policy.IdentityProvider, when *policy.ClaimsExpression) {
	ownerClaims, isShared := sharedIssuers[provider.Issuer]
	namesOwner := func(c policy.ClaimComparison) bool { return slices.Contains(ownerClaims, c.Claim) && fixesOwner(c) }
	switch {
	case isShared && !when.Requires(namesOwner):
		w.addf(at, "does not say whose tokens it is for, and anybody can get one from %s; add a condition such as claims.%s == \"...\"",
			provider.Issuer, ownerClaims[0])
	case when.Holds(map[string]any{"iss": provider.Issuer, "aud": provider.Audience, "sub": "anybody"}):
		w.addf(at, "is true of any token, so everybody whom %s knows gets this key", provider.Name)
	}
}

// fixesOwner reports whether a comparison takes in a whole owner, as in repo:acme/, or a whole domain, as in @acme.com.
func fixesOwner(c policy.ClaimComparison) bool {
	switch c.Function {
	case policy.ClaimEquals:
		return true
	case "startsWith":
		return c.Claim != "email" && strings.Contains(c.Text, "/")
	case "endsWith":
		return c.Claim == "email" && strings.Contains(c.Text, "@")
	case "matches":
		return anchored.MatchString(c.Text) && strings.ContainsAny(c.Text, "/@")
	default:
		return false
	}
}

// warnAboutLooseComparisons warns of comparisons that a longer name passes too, which someone else may be able to register.
func (w *warner) warnAboutLooseComparisons(at fieldPath, when *policy.ClaimsExpression) {
	for _, c := range when.Comparisons() {
		switch {
		case c.Function == "startsWith" && endsInName.MatchString(c.Text):
			w.addf(at, "also matches %q; use ==, or end the text with its separator", c.Text+"-other")
		case c.Function == "endsWith" && startsInName.MatchString(c.Text) && !strings.Contains(c.Text, "@"):
			w.addf(at, "also matches %q; use ==, or start the text with its separator", "other-"+c.Text)
		case c.Function == "contains":
			w.addf(at, "matches any %s that has %q somewhere in it; use ==, in or startsWith", c.Claim, c.Text)
		case c.Function == "matches" && !anchored.MatchString(c.Text):
			w.addf(at, "has a pattern that can match a part of %s; start it with ^ and end it with $", c.Claim)
		}
	}
}
