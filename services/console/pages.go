package console

import (
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// page is one page for people who are signed in.
type page struct {
	// path is the page's pattern for http.ServeMux, relative to /console/.
	path string
	// template is the name of a file in the folder pages, without its extension.
	template string
	// load fetches what the page shows, which its template gets as .Page. It can instead return a redirect or a csvFile.
	load func(*request) (any, error)
	// submit, if set, carries out the page's form and returns the address to go to next. The form is posted to the
	// page's own address, so that after an error the page can be shown again with what was typed.
	submit func(*request) (next string, err error)
	// menu, if set, lists the page in the menu.
	menu *menuEntry
}

// pages lists every page, in the order of the menu.
var pages = []page{
	{"{$}", "overview", loadOverview, nil, inMenu("Overview", scope.AdminAudit)},
	{"approvals", "approvals", loadApprovals, nil, inMenu("Approvals", scope.AdminAudit, scope.ApprovalDecide, scope.ApprovalEmergency)},
	{"approvals/{id}", "approval", loadApproval, submitDecision, nil},
	{"runs", "runs", loadRuns, nil, inMenu("Runs", scope.AdminAudit)},
	{"run", "run", loadRun, nil, nil},
	{"tools", "tools", loadTools, nil, inMenu("Tools", scope.AdminAudit, scope.AdminFreeze, scope.AdminPolicy)},
	{"budgets", "budgets", loadBudgets, nil, inMenu("Budgets", scope.AdminAudit)},
	{"costs", "costs", loadDisputes, submitCost, inMenu("Costs", scope.AdminAudit, scope.AdminReconcile)},
	{"tasks", "tasks", loadTasks, nil, inMenu("Tasks", scope.AdminAudit, scope.AdminTasks)},
	{"exceptions", "exceptions", loadExceptions, submitResolution, inMenu("Exceptions", scope.AdminAudit, scope.AdminReconcile)},
	{"keys", "keys", loadKeys, nil, inMenu("Keys", scope.AdminKeys)},
	{"keys/{id}/revoke", "revoke", loadRevocation, submitRevocation, nil},
	{"keys/revoke", "revoke", loadUserRevocation, submitUserRevocation, nil},
	{"access", "access", loadAccess, nil, inMenu("Access", scope.AdminAudit)},
	{"connections", "connections", loadConnections, submitDisconnection, inMenu("Connections", scope.AdminKeys).orPeople()},
	{"freezes", "freezes", loadFreezes, submitFreeze, inMenu("Freezes", scope.AdminFreeze)},
	{"standing", "standing", loadStanding, submitWithdrawal,
		inMenu("Standing", scope.AdminAudit, scope.AdminFreeze, scope.ApprovalDecide, scope.ApprovalEmergency)},
	{"reports", "reports", loadReport, nil, inMenu("Reports", scope.AdminAudit)},
}

// menuEntry is a page's title in the menu, and the scopes of which a person needs one to see it there.
type menuEntry struct {
	title  string
	scopes []string
	// forPeople is set if everyone who has signed in at the identity provider sees it too.
	forPeople bool
}

func (e *menuEntry) orPeople() *menuEntry {
	e.forPeople = true
	return e
}

func (e *menuEntry) isShownTo(key *api.Key) bool {
	return hasAnyScope(key, e.scopes...) || (e.forPeople && key.Identity.Person != api.Subject{})
}

func inMenu(title string, scopes ...string) *menuEntry {
	return &menuEntry{title: title, scopes: scopes}
}

// menuLink is one link in a person's menu. Its path is relative to /console/.
type menuLink struct{ Title, Path string }

// menuFor returns the links to the pages that a key can use. It is never empty: a key that can use none gets the link
// to the approvals, where the API's refusal names the scope that it lacks.
func menuFor(key *api.Key) []menuLink {
	var links []menuLink
	for _, p := range pages {
		if p.menu != nil && p.menu.isShownTo(key) {
			links = append(links, menuLink{Title: p.menu.title, Path: strings.TrimSuffix(p.path, "{$}")})
		}
	}
	if len(links) == 0 {
		return []menuLink{{Title: "Approvals", Path: "approvals"}}
	}
	return links
}
