package access

import (
	"iter"
	"slices"
	"strings"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/domain/judge"
	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/scope"
)

// ForUser returns one page of the ways to act in a user's name, and the position of the next page or nil.
func ForUser(registry *Registry, user string, from Position, limit int) ([]api.AccessPath, *Position) {
	p := &pager{Registry: registry}
	return p.page(userQuestion{p, user, registry.approvalPolicies()}, from, limit)
}

// Person returns what the policy says of a user by name, whichever key they have.
func Person(registry *Registry, user string) *api.PersonAccess {
	listed := policy.Approver{User: user}
	for _, approver := range registry.Policy.Document.Approvers {
		if api.CanonicalUser(approver.User) == api.CanonicalUser(user) {
			listed = approver
		}
		if approver.User == user {
			break
		}
	}
	person := new(api.PersonAccess)
	person.Approves, person.Confirms = registry.votes(registry.approvalPolicies(), listed.User, api.Identity{})
	if len(person.Approves)+len(person.Confirms) > 0 {
		person.SlackUserID = listed.SlackUserID
	}
	return person
}

type userQuestion struct {
	*pager
	user      string
	approvals []*policy.ApprovalPolicy
}

func (q userQuestion) fromPolicy() iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for build := range q.ruleHolders(q.user) {
			if !yield(func() (api.AccessPath, bool) { return q.ofHolder(build()) }) {
				return
			}
		}
		workloads, people := q.givenKeys()
		for _, given := range slices.Concat(people, workloads) {
			if !yield(func() (api.AccessPath, bool) { return q.ofCreator(given.holder("")) }) {
				return
			}
		}
	}
}

func (q userQuestion) fromKey(key *catalog.Key) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		h := holderOfKey(key)
		naming := h
		naming.User = q.user
		couldName := key.User == "" || api.CanonicalUser(key.User) == api.CanonicalUser(q.user)
		if couldName && !yield(func() (api.AccessPath, bool) { return q.ofHolder(naming) }) {
			return
		}
		if q.Allows(key, scope.AdminKeys) {
			yield(func() (api.AccessPath, bool) { return q.ofCreator(h) })
		}
	}
}

// ofHolder returns what a holder could do while naming the user. A key that has the user is listed even if it can do
// nothing.
func (q userQuestion) ofHolder(h holder) (api.AccessPath, bool) {
	path := q.path(h)
	isTheirs := h.Key.User != ""
	q.addToolsAndModels(&path, h.Prospect)
	for _, held := range q.Scopes(h.Key) {
		// An operator's action is recorded under the key's own user, whoever its calls name.
		isUsable := !scope.IsOperator(held) || (isTheirs && q.Allows(h.Key, held))
		if isUsable && !strings.HasPrefix(held, scope.ToolPrefix) && !strings.HasPrefix(held, "model:") {
			path.Scopes = append(path.Scopes, held)
		}
	}
	slices.Sort(path.Scopes)
	path.Scopes = slices.Compact(path.Scopes)
	if slices.Contains(path.Scopes, scope.ApprovalDecide) {
		path.Approves, path.Confirms = q.votes(q.approvals, h.Key.User, q.withPossibleGroups(h.Key))
	}
	path.ObservesUnlisted = path.Tenant != "" && q.Policy.ObservesCaller(h.Key.BaseCall(), q.Now)

	canSpend := path.Tenant != "" && slices.Contains(path.Scopes, scope.SpendRequest)
	return path, isTheirs || canSpend || path.ObservesUnlisted || len(path.Tools)+len(path.Models)+path.LeftOut > 0
}

// withPossibleGroups returns a key's identity. If the key does not exist yet, its person may turn out to be in any group.
func (q userQuestion) withPossibleGroups(key *catalog.Key) api.Identity {
	possible := key.Identity
	if key.KeyID != newKeyID {
		return possible
	}
	possible.Groups = nil
	for _, approval := range q.approvals {
		for _, entry := range approval.Approvers {
			if provider, group := q.Policy.ApproverGroup(entry); provider != nil {
				possible.Groups = append(possible.Groups, group)
			}
		}
	}
	return possible
}

func (q userQuestion) addToolsAndModels(path *api.AccessPath, prospect judge.Prospect) {
	if path.Tenant == "" {
		return // such a key makes no calls
	}
	text := 0
	add := func(to *[]api.Reach, reached api.Reach, found bool) {
		q.checks++
		switch {
		case !found:
		case text >= maxTextPerPage:
			path.LeftOut++
		default:
			text += textOf(&reached)
			*to = append(*to, reached)
		}
	}
	document := q.Policy.Document
	for i := range document.Models {
		reached, found := judge.ReachModel(q.Snapshot, prospect, q.Policy.Models[document.Models[i].ModelID], q.Now)
		add(&path.Models, reached, found)
	}
	for i := range document.Tools {
		reached, found := judge.ReachTool(q.Snapshot, prospect, q.Policy.Tools[document.Tools[i].ToolID], q.Now)
		add(&path.Tools, reached, found)
	}
	q.text += text
}

// ofCreator returns the path of an operator who could create a key that states the user. Its names are the operator's.
func (q userQuestion) ofCreator(creator holder) (api.AccessPath, bool) {
	grant := api.Grant{User: q.user, Scopes: []string{scope.AdminKeys}}
	if !q.Allows(creator.Key, scope.AdminKeys) || !q.MayCreate(creator.Key, &grant) {
		return api.AccessPath{}, false
	}
	creator.kind = api.AccessKeyCreator
	path := q.path(creator)
	for _, held := range q.Scopes(creator.Key) {
		if creator.Key.Root || !scope.IsRootOnly(held) {
			path.Scopes = append(path.Scopes, held)
			q.text += len(held)
		}
	}
	return path, true
}

// approvalPolicies returns those that the asker may know of. That leaves out, for a confined asker, the ones that only
// other tenants' tools use.
func (r *Registry) approvalPolicies() (shown []*policy.ApprovalPolicy) {
	usedHere := map[string]bool{}
	for _, tool := range r.Policy.Tools {
		if name := tool.ApprovalPolicy; name != "" {
			usedHere[name] = usedHere[name] || r.showsTool(tool)
		}
	}
	for _, listed := range r.Policy.Document.ApprovalPolicies {
		approval := r.Policy.Approvals[listed.Name]
		if isHere, isUsed := usedHere[listed.Name]; isHere || !isUsed || approval == r.Policy.ApprovalFor(nil) {
			shown = append(shown, approval)
		}
	}
	return shown
}

// votes names the approval policies under which a user can vote on others' calls, and those under which they can
// confirm their own.
func (r *Registry) votes(approvals []*policy.ApprovalPolicy, user string, verified api.Identity) (approves, confirms []string) {
	for _, approval := range approvals {
		if approval.Lists(user, "") || r.Policy.ApproverGroupOf(approval, verified) != "" {
			approves = append(approves, approval.Name)
		}
		if approval.AsksRequester() {
			confirms = append(confirms, approval.Name)
		}
	}
	return approves, confirms
}
