package console

import (
	"strings"

	"github.com/remit-gateway/remit/client"
)

var pages = []page{
	{"{$}", "overview", loadOverview, nil},
	{"runs", "runs", func(v *visit) (any, error) { return v.remit.Runs(v.Context(), v.FormValue("active") != "", v.page()) }, nil},
	{"run", "run", loadRun, nil},
	{"approvals", "approvals", loadApprovals, nil},
	{"approvals/{id}", "approval", loadApproval, decideApproval},
	{"tools", "tools", loadTools, nil},
	{"budgets", "budgets", func(v *visit) (any, error) { return v.remit.Budgets(v.Context(), "", v.page()) }, nil},
	{"costs", "costs", func(v *visit) (any, error) { return v.remit.Disputes(v.Context(), v.page()) }, changeCost},
	{"tasks", "tasks", func(v *visit) (any, error) { return v.remit.Tasks(v.Context(), "", v.page()) }, nil},
	{"exceptions", "exceptions", loadExceptions, resolveException},
	{"keys", "keys", func(v *visit) (any, error) { return v.remit.Keys(v.Context(), v.page()) }, nil},
	{"keys/{id}/revoke", "revoke", loadRevocation, revokeKey},
	{"freezes", "freezes", func(v *visit) (any, error) { return v.remit.Freezes(v.Context(), v.page()) }, changeFreezes},
	{"reports", "reports", loadReport, nil},
}

// part is a section of a page that may fail alone.
type part[T any] struct {
	Value   *T
	Problem string
}

func partOf[T any](value *T, err error) part[T] { return part[T]{value, problemOf(err).Error()} }

func (v *visit) page() client.Page {
	query := v.URL.Query()
	return client.Page{Cursor: query.Get("cursor"), Tenant: strings.TrimSpace(query.Get("tenant"))}
}

// With gives this page's address with one parameter set.
func (v *visit) With(name, value string) string {
	query := v.URL.Query()
	query.Del("cursor")
	query.Del("done")
	query.Set(name, value)
	return v.URL.EscapedPath() + "?" + query.Encode()
}

// In reports whether the page belongs to a section of the menu.
func (v *visit) In(section string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(v.URL.Path, home), "/")
	return first == section || first+"s" == section
}

// Done confirms an action. The address only picks the words, so a link cannot put its own on the page.
func (v *visit) Done() string {
	return map[string]string{
		"frozen": "Frozen. Every later call that matches is denied.", "lifted": "The freeze is lifted.", "revoked": "The key is revoked.",
		"resolved": "The exception is resolved.", "ask": "The agent has your question.", "approve": "Your approval is recorded.",
		"confirmed": "The cost is confirmed.", "corrected": "The cost is corrected.",
		"deny": "Your denial is recorded.", "bypass": "Your bypass is recorded.",
	}[v.URL.Query().Get("done")]
}

// typed is a field's text, with the line ends that a browser adds taken back.
func (v *visit) typed(field string) string {
	return strings.ReplaceAll(v.PostFormValue(field), "\r\n", "\n")
}
