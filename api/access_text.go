package api

import (
	"fmt"
	"strings"
)

// Origin names the path's key or rules for display. For a role it returns "".
func (p AccessPath) Origin() string {
	if p.ParentKeyID != "" {
		return p.KeyID + " of " + p.ParentKeyID
	}
	names := make([]string, len(p.Rules))
	for i, rule := range p.Rules {
		names[i] = fmt.Sprintf("%s.rules[%d]", rule.Provider, rule.Index)
	}
	return p.KeyID + strings.Join(names, " for ")
}

// Roles names the path's role for display, with the person's if a workload acts for one.
func (p AccessPath) Roles() string {
	if p.PersonRole == "" {
		return p.Role
	}
	return strings.TrimPrefix(p.Role+" for "+p.PersonRole, " ")
}

// Who says for display which names the path has, how each is known, and whose tokens its rules match.
func (p AccessPath) Who() string {
	parts := p.Labels()
	if p.User == "" && p.Provenance.User.How != "" {
		parts = append(parts, p.Provenance.User.Label("a person"))
	}
	for _, rule := range p.Rules {
		if rule.Group != "" {
			parts = append(parts, "if in the group "+rule.Group)
		}
		if rule.When != "" {
			parts = append(parts, "if "+oneLine(rule.When))
		}
	}
	return strings.Join(parts, ", ")
}

// Terms returns one phrase for each thing that a reader must know besides the Result.
func (r Reach) Terms() (terms []string) {
	if r.FreezeID != "" {
		terms = append(terms, "until "+r.FreezeID+" is lifted")
	}
	if r.Reason != "" {
		terms = append(terms, "otherwise "+string(r.Reason))
	}
	var rules []string
	for _, need := range r.Needs {
		rules = append(rules, "needs "+need)
	}
	for _, condition := range r.Conditions {
		rules = append(rules, "only if "+oneLine(condition))
	}
	switch {
	case len(r.ApprovalWhen) > 0:
		rules = append(rules, "approval under "+r.ApprovalPolicy+" when "+oneLine(strings.Join(r.ApprovalWhen, ", or ")))
	case r.ApprovalPolicy != "":
		rules = append(rules, "approval under "+r.ApprovalPolicy)
	}
	if r.Observing && rules != nil {
		rules[0] = "once observing ends: " + rules[0]
	}
	return append(terms, rules...)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
