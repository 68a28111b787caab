package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
)

// shareAndRevokeKey has a second key of the buyer's retry the last purchase, and then revokes the key that made that one.
func (e errand) shareAndRevokeKey(token *api.Decision) {
	ctx := e.t.Context()
	operator := e.key(api.Grant{Tenant: "acme", Scopes: []string{"admin:keys", "spend:request"}})
	second := must(e.as(operator).CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Role: "buyer", Agent: "buyer"}}))
	issued := must(e.root().Token(ctx, token.Nonce))
	retry := e.request(issued.MerchantID, issued.AmountCeilingMinor, func(r *api.SpendRequest) { r.IntentID = token.IntentID })
	equal(e.t, "the token of a retry", must(e.as(second).Spend(ctx, retry)).Token, token.Token)
	contains(e.t, e.cli("key", "revoke", operator.KeyID), second.KeyID, "Unspent tokens that ended (1)", token.Nonce)
}

func TestRevokingAKeyEndsItsDescendantsAndTheirTokens(t *testing.T) {
	s, ctx := startShop(t, noEngine), t.Context()
	operatorGrant := api.Grant{Tenant: "acme", User: "ann", Scopes: []string{"admin:keys", "spend:request"}}
	operator := s.key(operatorGrant)
	child := must(s.as(operator).CreateKey(ctx, api.KeyRequest{Grant: operatorGrant}))
	s.buyer = must(s.as(child).CreateKey(ctx, api.KeyRequest{Grant: api.Grant{Role: "buyer", Agent: "buyer"}}))
	e := s.open("EUR", 1000)
	e.used(100, 100)
	unspent, transfer := e.token("direct", 200), e.token("bank", 300)
	must(s.as(s.buyer).Transfer(ctx, transfer.Nonce, api.TransferRequest{AmountMinor: 300}))

	contains(t, s.cli("key", "revoke", operator.KeyID, "--dry-run"), "Would revoke", "and would end (2)", child.KeyID, s.buyer.KeyID,
		"Unspent tokens that would end (1)", unspent.Nonce, "Transfers that stay", transfer.Nonce)
	v, _ := s.signedIn(s.RootKey)
	contains(t, v.visit("keys/"+operator.KeyID+"/revoke", nil), child.KeyID, s.buyer.KeyID, unspent.Nonce, transfer.Nonce)
	equal(t, "with its children kept, the page lists them", strings.Contains(v.visit("keys/"+operator.KeyID+"/revoke?keep_children=true", nil), child.KeyID), false)
	statuses := func() string {
		return fmt.Sprint(s.status(operator.Secret, "GET /v1/me", ""), s.status(child.Secret, "GET /v1/me", ""), s.status(s.buyer.Secret, "GET /v1/me", ""))
	}
	equal(t, "after a dry run", statuses(), "200 200 200")
	equal(t, "what --keep-children prints", s.cli("key", "revoke", operator.KeyID, "--keep-children"), "Revoked "+operator.KeyID+".\n")
	equal(t, "with its children kept", statuses(), "401 200 200")
	e.stands("open 200 400")

	must(s.root().RevokeKey(ctx, operator.KeyID))
	s.Kill()
	s.restart()
	equal(t, "without them", statuses(), "401 401 401")
	equal(t, "the unspent token", result(e.redeem(unspent, 200, "order")), "revoked")
	e.comesTo("open 0 400")
}

func TestRevokingAKeyEndsItsVotesAndUnusedGrants(t *testing.T) {
	t.Parallel()
	o, ctx := startOffice(t, noEngine), t.Context()
	open, unused, used := o.pending("open", "refund", `{"amount":6000}`), o.pending("unused", "email", email), o.pending("used", "note", `{}`)
	equal(t, "ann's votes", fmt.Sprint([]string{o.say("ann", open, approve), o.say("ann", unused, approve), o.say("ann", used, approve)}), "[pending granted granted]")
	equal(t, "the grant that is used", o.wait("used").Decision, api.Allow)

	revocation := must(o.root().RevokeKey(ctx, o.people["ann"].KeyID))
	equal(t, "the votes that end", fmt.Sprint(revocation.Votes.Total, " ", revocation.Votes.Items[1].ApprovalID), "2 "+unused.ApprovalID)
	equal(t, "votes on the open one", len(o.approval(open.ApprovalID).Votes), 0)
	o.restart()
	equal(t, "the quorum", o.say("bob", open, approve)+" "+o.say("cat", open, approve), "pending granted")
	equal(t, "votes on the used one", len(o.approval(used.ApprovalID).Votes), 1)

	again := o.pending("unused", "email", email)
	equal(t, "the unused grant is asked for again", again.ApprovalID != unused.ApprovalID, true)
	equal(t, "with another's vote", o.say("bob", again, approve)+string(o.wait("unused").Decision), "grantedallow")
}

func TestAnAssertedUserCountsOnlyForATrustedBackend(t *testing.T) {
	t.Parallel()
	o, ctx := startOffice(t, noEngine), t.Context()
	policy := approvalPolicy + "limits: [{name: each, tools: [search], per: [user], window: day, max_calls: 1}]"
	stdout, _, err := o.try(policy, "apply", "-f", "-")
	contains(t, must(stdout, err), "warning: role bot: the limit each", "assert:user")
	backend := o.key(api.Grant{Tenant: "acme", Role: "bot", Scopes: []string{"assert:user"}})
	ask := func(key *api.NewKey, tool, user string) *api.Decision {
		return must(o.as(key).Ask(ctx, api.Intent{IntentID: tool + user, RunID: "run", Tool: tool, User: user}))
	}
	verifier := client.NewVerifier(o.URL)
	named := func(decision *api.Decision) string {
		permit := must(verifier.Verify(ctx, decision.Permit, "search", nil))
		return permit.User + "/" + permit.AssertedUser
	}
	equal(t, "the agent's permit", named(ask(o.agent, "search", "ann")), "/ann")
	equal(t, "under another name, and none", verdict(ask(o.agent, "search", "bob"))+" "+verdict(ask(o.agent, "search", "")), "limit_reached limit_reached")
	equal(t, "the backend's permits", named(ask(backend, "search", "ann"))+named(ask(backend, "search", "bob")), "ann/bob/")

	asked := o.approval(ask(o.agent, "confirm", "dan").ApprovalID)
	contains(t, o.say("dan", asked, approve), "forbidden", "Only the agent says")
	equal(t, "approvals that dan sees", len(must(o.as(o.people["dan"]).Approvals(ctx, "", client.Page{})).Items), 0)
	contains(t, o.cli("approvals", "show", asked.ApprovalID), "dan (unverified)")
	equal(t, "the backend's requester", o.say("dan", o.approval(ask(backend, "confirm", "dan").ApprovalID), approve), "granted")

	equal(t, "a replay", o.replayed(policy, client.Span{}), "7, 0 changed, 0 unknown")
	contains(t, o.replayed(strings.Replace(policy, `"tool:*",`, `"tool:*", assert:user,`, 1), client.Span{}), "2 search deny>allow", "2 search allow>deny")
}

func TestSigningOutEndsEveryCopyOfThatCookie(t *testing.T) {
	t.Parallel()
	w := start(t, "", noEngine)
	key, address := w.key(api.Grant{Scopes: []string{"admin:keys"}}), w.steadyAddress()
	leaving, token := w.signedIn(key.Secret)
	staying, _ := w.signedIn(key.Secret)
	cookieOf := func(v visitor) string {
		return v.http.Jar.Cookies(must(url.Parse(v.address + "/console/")))[0].String()
	}
	copied, other := cookieOf(leaving), cookieOf(staying)
	isSignedIn := func(cookie string) bool {
		return strings.Contains(visitor{address, http.DefaultClient}.visit("keys", nil, "Cookie", cookie), key.KeyID)
	}
	equal(t, "the copy, before", isSignedIn(copied), true)
	contains(t, leaving.visit("sign-out", url.Values{"token": {token}}), "Sign in to Remit")
	for _, when := range []string{"after", "after a crash"} {
		equal(t, "the copy and another sign-in, "+when, fmt.Sprint(isSignedIn(copied), isSignedIn(other)), "false true")
		w.Kill()
		w.restart()
	}
}
