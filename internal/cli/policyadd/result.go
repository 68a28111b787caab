package policyadd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
	"github.com/remit-gateway/remit/internal/domain/yamledit"
)

// Entry is an entry of one of a policy's lists.
type Entry struct {
	Section string          `json:"section"`
	ID      string          `json:"id"`
	Fields  yamledit.Fields `json:"entry"`
}

// Result says what Add has done or, in a dry run, would do.
type Result struct {
	File   string `json:"file"`
	DryRun bool   `json:"dry_run"`
	// Added lists the entries that are new to the file.
	Added []Entry `json:"added"`
	// Applied is Remit's answer. If it is nil although entries were added, NotApplied says why.
	Applied    *api.Applied `json:"applied,omitzero"`
	NotApplied string       `json:"not_applied,omitempty"`
	// Approver is set if a default approval policy was added, with this person as its approver.
	Approver string `json:"approver,omitempty"`
	// Grants lists the scopes that roles had already, and that cover new tools.
	Grants []Grant `json:"grants"`

	refusal error
}

// Grant is a role's scope that covers new tools.
type Grant struct {
	Role  string   `json:"role"`
	Scope string   `json:"scope"`
	Tools []string `json:"tools"`
}

func (r *Result) describe(t *Target, entries *policy.Document) {
	if NeedsDefaultApproval(t.File, entries.Tools) || (t.Remit != nil && NeedsDefaultApproval(t.InForce, entries.Tools)) {
		r.Approver = t.options.approverName()
	}
	for _, role := range slices.Concat(t.File.Roles, t.InForce.Roles) {
		for _, held := range role.Scopes {
			grant := Grant{Role: role.Name, Scope: held}
			pattern, access := scope.Split(held)
			for _, entry := range r.Added {
				if entry.Section == "tools" && access != scope.Blocked && scope.Matches(pattern, scope.ToolPrefix+entry.ID) {
					grant.Tools = append(grant.Tools, entry.ID)
				}
			}
			isListed := slices.ContainsFunc(r.Grants, func(g Grant) bool { return g.Role == role.Name && g.Scope == held })
			if grant.Tools != nil && !isListed {
				r.Grants = append(r.Grants, grant)
			}
		}
	}
}

// Err returns the error with which a command should end, after it has printed the Result, if Remit has refused the entries.
func (r *Result) Err() error {
	if r.refusal == nil {
		return nil
	}
	return &cmdutil.ExitError{Code: 1}
}

// Print says what was added, and what remains to be done. In a dry run it also shows the entries.
func (r *Result) Print(out *cmdutil.Output) {
	if len(r.Added) == 0 {
		out.Linef("%s is unchanged.", r.File)
		return
	}
	if r.DryRun {
		out.Linef("Dry run: nothing was changed. This would be added to %s:", r.File)
		r.printEntries(out)
	} else {
		out.Linef("Added to %s: %s.", r.File, r.counts())
	}
	switch {
	case r.Applied == nil:
		for line := range strings.SplitSeq("The policy in force is unchanged: "+r.NotApplied, "\n") {
			out.Linef("%s", line)
		}
		if !r.DryRun {
			out.Linef("To put the entries in force, run: remit apply -f %s", r.File)
		}
	case !r.DryRun:
		out.Linef("The same entries, and no other edit of the file, are in force as registry version %d.", r.Applied.RegistryVersion)
	}
	if r.Approver != "" {
		out.Linef("There was no default approval policy. The new one asks %s; --approver names someone else.", r.Approver)
	}
	for _, grant := range r.Grants {
		out.Linef("warning: the role %s has the scope %s, which covers %d of the new tools", grant.Role, grant.Scope, len(grant.Tools))
	}
	if r.Grants == nil {
		out.Linef("No role is granted the new tools. Give a role their scopes, or have them suggested:")
		out.Linef("  remit observe --tenant TENANT --for 7d, and when the agents have worked, remit policy suggest")
	}
}

func (r *Result) printEntries(out *cmdutil.Output) {
	for i, entry := range r.Added {
		if i == 0 || r.Added[i-1].Section != entry.Section {
			out.Linef("%s:", entry.Section)
		}
		line, _ := yamledit.Line(entry.Fields) // The editor has already written the same fields.
		out.Linef("  - %s", line)
	}
}

// counts returns a text such as "2 under mcp_servers, 23 under tools".
func (r *Result) counts() string {
	var parts []string
	count := 0
	for i, entry := range r.Added {
		count++
		if i+1 == len(r.Added) || r.Added[i+1].Section != entry.Section {
			parts = append(parts, fmt.Sprintf("%d under %s", count, entry.Section))
			count = 0
		}
	}
	return strings.Join(parts, ", ")
}
