package queries

import "github.com/remit-gateway/remit/api"

// identityColumns are the columns of the views calls and runs that say how the user and the agent are known.
const identityColumns = "user_source, person_issuer, person_subject, agent_source, workload_issuer, workload_subject"

// identityFields follows identityColumns. Pass the scanned provenance to completeProvenance.
func identityFields(p *api.Provenance) []any {
	return []any{
		(*string)(&p.User.How), &p.User.Issuer, &p.User.Subject, (*string)(&p.Agent.How), &p.Agent.Issuer, &p.Agent.Subject,
	}
}

// completeProvenance gives the workload's issuer and subject, which were scanned into the agent's source, to just those
// names that it verified. A workload whose key states only a service account can still assert an agent.
func completeProvenance(p *api.Provenance) {
	if p.ServiceAccount.How == api.BasisVerified {
		p.ServiceAccount.Issuer, p.ServiceAccount.Subject = p.Agent.Issuer, p.Agent.Subject
	}
	if p.Agent.How != api.BasisVerified {
		p.Agent = api.Source{How: p.Agent.How}
	}
}

// approverColumns holds the columns approver_sources, approver_issuers and approver_subjects, which have equal lengths.
type approverColumns struct{ bases, issuers, subjects []string }

func (a *approverColumns) sources() (sources []api.Source) {
	for i := range min(len(a.bases), len(a.issuers), len(a.subjects)) {
		sources = append(sources, api.Source{How: api.Basis(a.bases[i]), Issuer: a.issuers[i], Subject: a.subjects[i]})
	}
	return sources
}
