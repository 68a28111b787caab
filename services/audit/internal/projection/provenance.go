package projection

import "cmp"

// provenanceTuple returns the column provenance. Migration 011 describes its elements.
func (r *callRow) provenanceTuple() []any {
	known, identity := &r.provenance, &cmp.Or(r.call, noCall).Identity
	return []any{
		&r.judgementPlace,
		(*string)(&known.User.How), (*string)(&known.Agent.How), (*string)(&known.ServiceAccount.How),
		(*string)(&known.Customer.How), (*string)(&known.Workspace.How),
		&identity.Person.Issuer, &identity.Person.ID, &identity.Workload.Issuer, &identity.Workload.ID, &identity.PersonRole,
	}
}

// noApprovers stands in for the lists of a call without approvers. Nothing writes to it.
var noApprovers any = []string{}

// approversTuple returns the column approver_provenance.
func (r *callRow) approversTuple() []any {
	if len(r.grant.Sources) == 0 {
		return []any{&r.approvalPlace, noApprovers, noApprovers, noApprovers}
	}
	var bases, issuers, subjects []string
	for _, source := range r.grant.Sources {
		bases = append(bases, string(source.How))
		issuers = append(issuers, source.Issuer)
		subjects = append(subjects, source.Subject)
	}
	return []any{&r.approvalPlace, bases, issuers, subjects}
}
