package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"
)

// The workload of the benchmark "rules". Each connection plays one run after another. A run looks an order up and
// verifies its customer, completes those two calls, and then makes refunds until it has made callsPerRun calls. Every
// call must be allowed.
const (
	lookupTool, verifyTool, refundTool = "orders.lookup", "customers.verify", "billing.refund"

	runFields       = `{"intent_id":"%s-%d","run_id":"%[1]s-run-%[3]d","user":"user-1","model":"general-fast",`
	lookupIntent    = runFields + `"tool":"` + lookupTool + `","arguments":{"id":"%[1]s-order-%[3]d"}}`
	verifyIntent    = runFields + `"tool":"` + verifyTool + `","arguments":{"id":"%[1]s-customer-%[3]d"}}`
	refundIntent    = runFields + `"tool":"` + refundTool + `","arguments":{` + refundArguments + `}}`
	refundArguments = `"order_id":"%[1]s-order-%[3]d","customer_id":"%[1]s-customer-%[3]d","line":%[2]d,"amount_minor":250`
)

// refundPolicy returns the usual policy with the three tools above. With rules, it also has ten rules on a run's
// history, each of which is checked for every refund: two prerequisites, five limits over arguments, and three flows.
func refundPolicy(withRules bool) ([]byte, error) {
	var policy object
	if err := json.Unmarshal(remitPolicy(), &policy); err != nil {
		return nil, err
	}
	add := func(section string, entries ...any) {
		existing, _ := policy[section].([]any)
		policy[section] = append(existing, entries...)
	}
	tool := func(id, tier string) object {
		return object{
			"tool_id": id, "owner_team": "bench", "execution_type": "local_sdk", "risk_tier": tier, "cost_per_call_usd": "0.0001",
			"allowed_tenants": tenants, "allowed_models": models, "rollback_owner": "bench", "approval_policy": "none",
		}
	}
	lookup, verify, refund := tool(lookupTool, "read_only"), tool(verifyTool, "read_only"), tool(refundTool, "financial")
	refund["conditions"] = []object{{"require": "arguments.amount_minor <= 10000"}}
	fetch := tool("web.fetch", "read_only")
	add("tools", lookup, verify, refund, fetch)
	policy["roles"] = []object{{"name": "bench", "scopes": append(scopes(), "tool:"+lookupTool, "tool:"+verifyTool, "tool:"+refundTool)}}
	if !withRules {
		return mustJSON(policy), nil
	}

	refund["requires"] = []object{
		{"after": lookupTool, "same": object{"order_id": "id"}, "within": "15m"},
		{"after": verifyTool, "same": object{"customer_id": "id"}},
	}
	limit := func(name, per string, terms object) object {
		entry := object{"name": name, "tools": []string{refundTool}, "per": []string{per}}
		maps.Copy(entry, terms)
		return entry
	}
	const amount = "arguments.amount_minor"
	add("limits",
		limit("refunds-a-day", "tenant", object{"window": "day", "sum": amount, "max_sum": 1_000_000_000_000}),
		limit("refunds-a-run", "run", object{"sum": amount, "max_sum": 50_000}),
		limit("refunds-a-customer", "arguments.customer_id", object{"window": "day", "sum": amount, "max_sum": 50_000}),
		limit("parts-an-order", "arguments.order_id", object{"window": "30d", "max_calls": callsPerRun}),
		object{"name": "stuck", "per": []string{"run"}, "max_repeats": 5})

	// A run takes two of each flow's three labels, so a flow has to be checked in full, and lets the call pass.
	lookup["labels"] = []string{"orders"}
	verify["labels"] = []string{"customers"}
	fetch["labels"] = []string{"untrusted"}
	flow := func(name string, terms object) object {
		entry := object{"name": name, "after": []string{"orders", "customers", "untrusted"}, "tools": object{"risk_tiers": []string{"financial"}}}
		maps.Copy(entry, terms)
		return entry
	}
	add("flows",
		flow("in-a-run", object{"action": "deny"}),
		flow("by-a-key", object{"action": "ask_approval", "per": []string{"key"}, "window": "1h"}),
		flow("by-a-user", object{"action": "deny", "per": []string{"user"}, "window": "day"}))
	return mustJSON(policy), nil
}

// benchRules compares the decision rate under ten rules on a run's history with the rate without them.
func benchRules(ctx context.Context, dir string) error {
	var both servers
	defer both.stop()
	for i, name := range []string{"Ten rules", "No rules"} {
		policy, err := refundPolicy(i == 0)
		if err != nil {
			return err
		}
		if err := both.add(startRemit(ctx, filepath.Join(dir, fmt.Sprint(i)), policy)); err != nil {
			return err
		}
		both[i].name = name
		both[i].generator = both[i].playRefunds
	}
	fmt.Println(tableHead)
	return cmp.Or(both.table(ctx, 1), both.table(ctx, 64), both.table(ctx, 256))
}

// playRefunds is target.load for the workload above. A completion counts as part of its call.
func (s *server) playRefunds(connections int, duration time.Duration) (result, error) {
	prefix := rand.Text()[:8]
	completion := post("/v1/intents/%s-%d/complete", authorization(s.secret))
	var runs atomic.Int64
	return measure(connections, duration, 0, func() (func(int64) error, func() error, error) {
		conn, err := net.Dial("tcp", s.address)
		if err != nil {
			return nil, nil, err
		}
		c := &connection{Conn: conn, reader: bufio.NewReader(conn)}
		var run, calls int64
		return func(n int64) error {
			step := target{head: s.head, body: refundIntent, allowed: s.allowed, runOf: func(int64) int64 { return run }}
			switch calls % callsPerRun {
			case 0:
				run = runs.Add(1)
				step.body, step.completion = lookupIntent, completion
			case 1:
				step.body, step.completion = verifyIntent, completion
			}
			calls++
			return step.ask(c, prefix, n)
		}, conn.Close, conn.SetDeadline(time.Now().Add(duration + 30*time.Second))
	})
}
