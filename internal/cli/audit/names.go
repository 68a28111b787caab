package audit

import (
	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/cli/cmdutil"
)

// knownName is a name in a run, and how it is known.
type knownName struct {
	// As is the part that the name has, such as user or approver.
	As   string `json:"as"`
	Name string `json:"name"`
	api.Source
}

// knownNames collects a run's different names, in the order in which they first appear. A name that is known in two ways
// is listed twice.
type knownNames struct {
	list []knownName
	seen map[knownName]bool
}

func (n *knownNames) add(as, name string, source api.Source) {
	known := knownName{As: as, Name: name, Source: source}
	if name == "" || source.How == "" || n.seen[known] {
		return
	}
	if n.seen == nil {
		n.seen = map[knownName]bool{}
	}
	n.seen[known] = true
	n.list = append(n.list, known)
}

func (n *knownNames) addCaller(caller api.Caller) {
	n.add("user", caller.User, caller.Provenance.User)
	n.add("agent", caller.Agent, caller.Provenance.Agent)
	n.add("service account", caller.ServiceAccount, caller.Provenance.ServiceAccount)
	n.add("customer", caller.Customer, caller.Provenance.Customer)
	n.add("workspace", caller.Workspace, caller.Provenance.Workspace)
}

func (n *knownNames) print(out *cmdutil.Output) {
	if len(n.list) == 0 {
		return
	}
	out.Linef("How the names are known:")
	out.Row("AS", "NAME", "HOW", "SUBJECT")
	for _, known := range n.list {
		out.Row(known.As, known.Name, known.String(), known.Subject)
	}
}

// printNames prints the names of a trail's callers and approvers.
func printNames(out *cmdutil.Output, calls []api.Call) {
	var names knownNames
	for i := range calls {
		call := &calls[i]
		names.addCaller(call.Caller())
		for at := range min(len(call.ApprovedBy), len(call.ApproverSources)) {
			names.add("approver", call.ApprovedBy[at], call.ApproverSources[at])
		}
	}
	names.print(out)
}

// namesInEvidence returns the names of the callers, approvers and operators in a run's events.
func namesInEvidence(proven []events.Event) (names knownNames) {
	for _, event := range proven {
		switch data := event.Data.(type) {
		case *events.IntentCleared:
			names.addCaller(data.Caller())
		case *events.IntentDenied:
			names.addCaller(data.Caller())
		case *events.ApprovalVoted:
			names.add("approver", data.By.User, data.By.Source())
		case *events.ApprovalBypassed:
			names.add("approver", data.By.User, data.By.Source())
		case *events.ApprovalStandingWithdrawn:
			names.add("operator", data.By.User, data.By.Source())
		case *events.CostCorrected:
			names.add("operator", data.By.User, data.By.Source())
		}
	}
	return names
}

// briefLabel returns a name and one word for how it is known, which fits in a column.
func briefLabel(name string, source api.Source) string {
	if name == "" || source.How == "" {
		return name
	}
	return name + " (" + string(source.How) + ")"
}
