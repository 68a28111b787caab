package policyfile

import (
	"github.com/remit-gateway/remit/internal/domain/ident"
	"github.com/remit-gateway/remit/internal/domain/policy"
)

// MaxGroupQuorum is the highest quorum of an approval policy with a group, whose size Remit does not know.
//
//remit:limit Approvals | count | The `quorum` of an approval policy that lists a group
const MaxGroupQuorum = 100

func (c *checker) checkApproverGroup(at fieldPath, entry string) {
	providers := c.ProvidersOfPeople()
	provider, group := c.ApproverGroup(entry)
	switch {
	case len(providers) == 0:
		c.addf(at, "is a group, so identity_providers needs a provider with a rule for people")
	case provider == nil:
		c.addf(at, "must say whose group it is, as in %s@%s, because several identity providers have rules for people",
			entry, providers[0].Name)
	case group == "":
		c.addf(at, "needs the group's name after %s", policy.GroupPrefix)
	case ident.InvalidReason(group) != "":
		c.addf(at, "%s", ident.InvalidReason(group))
	}
}
