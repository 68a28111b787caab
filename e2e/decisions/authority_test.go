package decisions_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestRevokingAKeyEndsItsDescendantsAndTheirTokens(t *testing.T) {
	f := testkit.StartSpending(t, testkit.NoEngine)
	ctx := t.Context()
	operatorGrant := api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"admin:keys", "spend:request"}}
	operator := f.CreateKey(operatorGrant)
	child := testbed.Must(f.As(operator).CreateKey(ctx, api.KeyRequest{Grant: operatorGrant}))
	f.Buyer = testbed.Must(f.As(child).CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Role: "buyer", Agent: "buyer"}}))
	task := f.OpenTask("EUR", 1000)
	task.UseToken(100, 100)
	unspent, transfer := task.Token("direct", 200), task.Token("bank", 300)
	testbed.Must(f.As(f.Buyer).Transfer(ctx, transfer.Nonce, api.TransferRequest{AmountMinor: 300}))

	testkit.Contains(t, f.CLI("key", "revoke", operator.KeyID, "--dry-run"),
		"Would revoke", "and would end (2)", child.KeyID, f.Buyer.KeyID,
		"Unspent tokens that would end (1)", unspent.Nonce, "Transfers that stay", transfer.Nonce)
	b, _ := f.SignIn(f.RootKey)
	testkit.Contains(t, b.Visit("keys/"+operator.KeyID+"/revoke", nil), child.KeyID, f.Buyer.KeyID, unspent.Nonce, transfer.Nonce)
	testkit.Equal(t, "with its children kept, the page lists them",
		strings.Contains(b.Visit("keys/"+operator.KeyID+"/revoke?keep_children=true", nil), child.KeyID), false)
	statuses := func() string {
		return fmt.Sprint(f.Status(operator.Secret, "GET /v1/me", ""),
			f.Status(child.Secret, "GET /v1/me", ""), f.Status(f.Buyer.Secret, "GET /v1/me", ""))
	}
	testkit.Equal(t, "after a dry run", statuses(), "200 200 200")
	testkit.Equal(t, "what --keep-children prints",
		f.CLI("key", "revoke", operator.KeyID, "--keep-children"), "Revoked "+operator.KeyID+".\n")
	testkit.Equal(t, "with its children kept", statuses(), "401 200 200")
	task.CheckBalance("open 200 400")

	testbed.Must(f.Root().RevokeKey(ctx, operator.KeyID))
	f.Kill()
	f.Restart()
	testkit.Equal(t, "without them", statuses(), "401 401 401")
	testkit.Equal(t, "the unspent token", testkit.Result(task.Redeem(unspent, 200, "order")), "revoked")
	task.AwaitBalance("open 0 400")
}

func TestRevokingAKeyEndsItsVotesAndUnusedGrants(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	ctx := t.Context()
	open := f.AskPending("open", "refund", `{"amount":6000}`)
	unused := f.AskPending("unused", "email", testkit.EmailArguments)
	used := f.AskPending("used", "note", `{}`)
	testkit.Equal(t, "ann's votes", fmt.Sprint([]string{
		f.Vote("ann", open, testkit.Approve), f.Vote("ann", unused, testkit.Approve), f.Vote("ann", used, testkit.Approve),
	}), "[pending granted granted]")
	testkit.Equal(t, "the grant that is used", f.AwaitDecision("used").Decision, api.Allow)

	revocation := testbed.Must(f.Root().RevokeKey(ctx, f.Approvers["ann"].KeyID))
	testkit.Equal(t, "the votes that end",
		fmt.Sprint(revocation.Votes.Total, " ", revocation.Votes.Items[1].ApprovalID), "2 "+unused.ApprovalID)
	testkit.Equal(t, "votes on the open one", len(f.Approval(open.ApprovalID).Votes), 0)
	f.Restart()
	testkit.Equal(t, "the quorum", f.Vote("bob", open, testkit.Approve)+" "+f.Vote("cat", open, testkit.Approve), "pending granted")
	testkit.Equal(t, "votes on the used one", len(f.Approval(used.ApprovalID).Votes), 1)

	again := f.AskPending("unused", "email", testkit.EmailArguments)
	testkit.Equal(t, "the unused grant is asked for again", again.ApprovalID != unused.ApprovalID, true)
	testkit.Equal(t, "with another's vote",
		f.Vote("bob", again, testkit.Approve)+string(f.AwaitDecision("unused").Decision), "grantedallow")
}

func TestAnAssertedUserCountsOnlyForATrustedBackend(t *testing.T) {
	t.Parallel()
	f := testkit.StartApprovals(t, testkit.NoEngine)
	ctx := t.Context()
	policy := testkit.ApprovalPolicy + "limits: [{name: each, tools: [search], per: [user], window: day, max_calls: 1}]"
	stdout, _, err := f.TryCLI(policy, "apply", "-f", "-")
	testkit.Contains(t, testbed.Must(stdout, err), ": role bot: the limit each", "assert:user")
	backend := f.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Scopes: []string{"assert:user"}})
	ask := func(key *api.NewKey, tool, user string) *api.Decision {
		return testbed.Must(f.As(key).Ask(ctx, api.Intent{IntentID: tool + user, RunID: "run", Tool: tool, User: user}))
	}
	verifier := client.NewVerifier(f.URL)
	named := func(decision *api.Decision) string {
		permit := testbed.Must(verifier.Verify(ctx, decision.Permit, "search", nil))
		return permit.User + "/" + permit.AssertedUser
	}
	testkit.Equal(t, "the agent's permit", named(ask(f.Agent, "search", "ann")), "/ann")
	testkit.Equal(t, "under another name, and none",
		testkit.Verdict(ask(f.Agent, "search", "bob"))+" "+testkit.Verdict(ask(f.Agent, "search", "")), "limit_reached limit_reached")
	testkit.Equal(t, "the backend's permits", named(ask(backend, "search", "ann"))+named(ask(backend, "search", "bob")), "ann/bob/")

	asked := f.Approval(ask(f.Agent, "confirm", "dan").ApprovalID)
	testkit.Contains(t, f.Vote("dan", asked, testkit.Approve), "forbidden", "Only the agent says")
	testkit.Equal(t, "approvals that dan sees", len(testbed.Must(f.As(f.Approvers["dan"]).Approvals(ctx, "", client.Page{})).Items), 0)
	testkit.Contains(t, f.CLI("approvals", "show", asked.ApprovalID), "dan (asserted by the agent)")
	testkit.Equal(t, "the backend's requester",
		f.Vote("dan", f.Approval(ask(backend, "confirm", "dan").ApprovalID), testkit.Approve), "granted")

	testkit.Equal(t, "a replay", f.Replay(policy, client.Span{}), "7, 0 changed, 0 unknown")
	testkit.Contains(t, f.Replay(strings.Replace(policy, `"tool:*",`, `"tool:*", assert:user,`, 1), client.Span{}),
		"2 search deny>allow", "2 search allow>deny")
}
