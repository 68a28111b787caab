package policyfile

import "github.com/remit-gateway/remit/internal/policy"

// warnOfUnserved names the parts of the file that are checked and stored, but that no service acts on.
// None of them lets a call pass.
func (w *warner) warnOfUnserved() {
	document := w.Document
	if len(document.ApprovalPolicies) > 0 {
		w.addf("approval_policies", "this version of Remit cannot ask anyone, so a call that needs approval is denied")
	}
	each("limits", document.Limits, func(at place, limit *policy.Limit) {
		if limit.OnLimit == policy.OnLimitAskApproval {
			w.addf(at.field("on_limit"), "this version of Remit denies at the limit, in place of %s", limit.OnLimit)
		}
	})
	each("tools", document.Tools, func(at place, tool *policy.Tool) {
		if tool.Logging.KeepsArguments() {
			w.addf(at.field("logging"), "this version of Remit keeps only the digest of the arguments")
		}
	})
	if document.Spending != nil {
		w.addf("spending", "this version of Remit issues no spend tokens")
	}
}
