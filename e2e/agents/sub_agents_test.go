package agents_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/client"
	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestSubAgents(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, "")
	t.Run("a trail shows the tree", func(t *testing.T) { testTreeOfSubAgents(t, s) })
	t.Run("the Go client ends the key", func(t *testing.T) { testDelegateEndsTheKey(t, s) })
	t.Run("exec caps a run", func(t *testing.T) { testExecWithACap(t, s) })
}

func newLead(s *testkit.Server) *api.NewKey {
	return s.CreateKey(api.Grant{Tenant: "acme", Role: "bot", Agent: "lead", Scopes: []string{"delegate"}})
}

// callInTeam calls a tool in the run "team". The tool search has a fixed price, and ticket costs what is reported.
func callInTeam(ctx context.Context, agent *client.Client, tool string, cost api.USD) error {
	return agent.Guard(ctx, api.Intent{RunID: "team", Tool: tool}, func(_ context.Context, call *client.Call) error {
		call.CostUSD = &cost
		return nil
	})
}

func describeBranches(trail *api.Trail) string {
	var lines []string
	for _, b := range trail.Branches {
		lines = append(lines, fmt.Sprintf("%d %s: %d/%d/%d, cost %s, own %s, held %s, cap %v",
			b.Level, b.Agent, b.Allowed, b.Denied, b.DeniedByCap, b.CostUSD, b.OwnCostUSD, b.HeldUSD, b.MaxCostUSD))
	}
	return strings.Join(lines, "\n")
}

func testTreeOfSubAgents(t *testing.T, s *testkit.Server) {
	ctx := t.Context()
	lead := newLead(s)
	writing := api.DelegationRequest{
		Agent: "writer", RunID: "team", Scopes: []string{"tool:ticket", "tool:search", "delegate"}, MaxCostUSD: new(21 * api.Dollar),
	}
	testbed.Check(t, s.As(lead).Delegate(ctx, writing, func(ctx context.Context, writer *client.SubAgent) error {
		testbed.Check(t, callInTeam(ctx, writer.Client, "ticket", 2*api.Dollar))
		testbed.Check(t, s.As(lead).Delegate(ctx, api.DelegationRequest{Agent: "scout", RunID: "team"},
			func(ctx context.Context, scout *client.SubAgent) error {
				return callInTeam(ctx, scout.Client, "search", 0)
			}))
		return writer.Delegate(ctx, api.DelegationRequest{Agent: "editor@2"}, func(ctx context.Context, editor *client.SubAgent) error {
			testbed.Check(t, callInTeam(ctx, editor.Client, "search", 0))
			for _, id := range []string{"left open", "over the cap"} {
				testbed.Must(editor.Ask(ctx, testkit.Intent(id, "team", "ticket")))
			}
			return nil
		})
	}))
	first := testbed.Must(s.Root().Run(ctx, "team", client.Page{})).Calls[0]
	testkit.Equal(t, "who made the first call", first.Agent+" "+first.SubAgent, "lead writer")
	s.CLI("costs", "correct", first.CallID, "--cost", "1.5", "--reason", "Typo")

	// The lead has made no call itself, and reads one call a page.
	for page := (client.Page{Limit: 1}); ; {
		trail := testbed.Must(s.As(lead).Run(ctx, "team", page))
		testkit.Equal(t, "the tree", describeBranches(trail), `1 lead: 4/1/0, cost 1.52, own 0, held 10, cap <nil>
2 writer: 3/1/1, cost 1.51, own 1.5, held 10, cap 21
3 editor: 2/1/0, cost 0.01, own 0.01, held 10, cap <nil>
2 scout: 1/0/0, cost 0.01, own 0.01, held 0, cap <nil>`)
		testkit.Equal(t, "the run's cost", trail.CostUSD, trail.Branches[0].CostUSD)
		if trail.NextCursor == nil {
			break
		}
		page.Cursor = *trail.NextCursor
	}
	testkit.Equal(t, "the trail, for another key", s.Status(newLead(s).Secret, "GET /v1/runs/team", ""), 404)
	testkit.Contains(t, s.CLI("runs", "show", "team"), "sub_agent=editor", "\n  writer  ", "\n    editor  ", "Cost $1.52")
	testkit.Equal(t, "the branches in JSON", len(testkit.Decode[api.Trail](s.CLI("runs", "show", "team", "--json")).Branches), 4)

	testkit.Equal(t, "the cost by sub-agent",
		s.SQL("SELECT sub_agent, sum(cost_usd) FROM calls WHERE top_key_id = '"+lead.KeyID+"' GROUP BY ALL ORDER BY 1"),
		"editor,0.01 scout,0.01 writer,1.5")
	testkit.Equal(t, "the keys", s.SQL("SELECT agent, length(chain), parent_key_id = top_key_id, ifNull(toString(max_cost_usd), '-'), status "+
		"FROM keys WHERE top_key_id = '"+lead.KeyID+"' ORDER BY 1"),
		"editor@2,3,0,-,revoked lead,1,0,-,active scout,2,1,-,revoked writer,2,1,21,revoked")
	testkit.Equal(t, "the cost by agent", fmt.Sprint(testkit.Decode[api.Report](s.CLI("report", "cost-by-agent", "--json")).Rows),
		"[[acme lead  4 1.52]]")

	evidence := s.CLI("runs", "export", "team")
	testkit.Equal(t, "the keys in the evidence", strings.Count(evidence, "remit.key.created"), 4)
	testkit.Contains(t, s.CLI("verify", testkit.TempFile(t, evidence)),
		"chain=lead>writer>editor", "key="+lead.KeyID, "delegated_by="+lead.KeyID, "agrees with the creation", "is intact")
}

func testDelegateEndsTheKey(t *testing.T, s *testkit.Server) {
	lead := s.As(newLead(s))
	broken := errors.New("broken")
	for name, fail := range map[string]func(cancel func()) error{
		"an error":       func(func()) error { return broken },
		"a panic":        func(func()) error { panic(broken) },
		"a cancellation": func(cancel func()) error { cancel(); return broken },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var child *client.SubAgent
		got := func() (failure any) {
			defer func() {
				if recovered := recover(); recovered != nil {
					failure = recovered
				}
			}()
			return lead.Delegate(ctx, api.DelegationRequest{Agent: "failing"}, func(_ context.Context, given *client.SubAgent) error {
				child = given
				return fail(cancel)
			})
		}()
		cancel()
		testkit.Equal(t, "the result of "+name, got, any(broken))
		testkit.Equal(t, "the key after "+name, s.Status(child.Secret(), "GET /v1/me", ""), 401)
		shown := fmt.Sprintf("%v %+v %#v %+v %#v", child, *child, *child, child.Client, *child.Client)
		testkit.Equal(t, "the secret is printed", strings.Contains(shown, child.Secret()), false)
	}
}

func testExecWithACap(t *testing.T, s *testkit.Server) {
	// Neither the role nor this operator has the scope delegate.
	developer := testbed.Must(s.Root().CreateKey(t.Context(), api.KeyRequest{
		Grant: api.Grant{Tenant: "globex", Role: "bot", User: "ann", Scopes: []string{"admin:keys"}}, TTL: "3h",
	}))
	const script = `ask() { curl -s "$REMIT_URL$1" -H "Authorization: Bearer $REMIT_KEY" -d "$2"; }
		env | grep -o "remit_sk_.*" | sort -u | wc -l | xargs echo keys:
		ask /v1/delegations "{\"agent\":\"more\"}"
		for i in 1 2 3; do
			ask /v1/intents "{\"intent_id\":\"$i\",\"run_id\":\"escape-$i\",\"tool\":\"search\"}"
			ask /v1/intents/$i/complete "{\"outcome\":\"success\"}"
		done`
	output := shellOutput(s, `remit exec --role bot --max-cost '$0.025' -- sh -c '`+script+"'", "REMIT_KEY="+developer.Secret)
	testkit.Contains(t, output, "capped at $0.025", "keys: 1\n", `"code":"forbidden"`, "2 allowed, 1 denied",
		"\nremit: Spent $0.02 of the cap of $0.025. The cap stopped 1 call, which could have cost more than was left.\nexit 0")
	keys := testbed.Must(s.Root().Keys(t.Context(), client.Page{Tenant: "globex"})).Items
	testkit.Equal(t, "the keys of the tenant", len(keys), 3)
	testkit.Equal(t, "a key of the run is left", slices.ContainsFunc(keys[1:], func(key api.Key) bool { return key.Status != "revoked" }), false)
	testkit.Equal(t, "the capped key could live as long as the run's", keys[2].ExpiresAt.Equal(developer.ExpiresAt), true)

	root := "REMIT_KEY=" + s.RootKey
	testkit.Contains(t, shellOutput(s, "remit exec --role bot --max-cost 5 -- false", root),
		"\nremit: Spent $0.00 of the cap of $5.00. The cap stopped no call.\nexit 1")
	testkit.Contains(t, shellOutput(s, "remit exec --role bot --max-cost $5 -- true", root), "--max-cost", "a shell expands it")
}
