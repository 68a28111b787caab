package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/app/offline"
	"github.com/remit-gateway/remit/internal/domain/policyfile"
	"github.com/remit-gateway/remit/internal/domain/scenario"
	"github.com/remit-gateway/remit/services/ledger"
)

// benchRunMemory measures what the services remember of one run for the rules on its history: after a few calls, at the
// run's limits, and far past them. It runs the services' rules in this process, where the live heap can be read exactly
// and the clock can be moved past the retry window, after which only the run is left of its calls.
func benchRunMemory(ctx context.Context, _ string) error {
	full := max(ledger.MaxSuccessesPerRun, ledger.MaxRunValueCounters)
	fmt.Println("| Different values in a run | Memory of the run | Without the rules |\n|--:|--:|--:|")
	for _, size := range []struct{ runs, values int }{{1000, 10}, {2, full}, {1, 2 * full}} {
		with, err := bytesPerRun(true, size.runs, size.values)
		if err != nil {
			return err
		}
		without, err := bytesPerRun(false, size.runs, size.values)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		fmt.Printf("| %d | %.1f KB | %.1f KB |\n", size.values, with/1000, without/1000)
	}
	return nil
}

// rememberingPolicy has a tool "lookup" whose every value a run must remember for a prerequisite, and a tool "refund"
// that has a count for each value in each run. Together they give as many labels as a policy can have.
func rememberingPolicy(withRules bool) object {
	tool := func(id string) object {
		return object{"tool_id": id, "owner_team": "bench", "execution_type": "local_sdk", "risk_tier": "read_only", "cost_per_call_usd": 0}
	}
	lookup, refund := tool("lookup"), tool("refund")
	policy := object{
		"version": 1, "tenants": []object{{"tenant_id": tenants[0]}}, "roles": []object{{"name": "bench", "scopes": []string{"tool:*"}}},
		"tools": []object{lookup, refund},
	}
	if withRules {
		var labels []string
		for n := range policyfile.MaxLabels {
			labels = append(labels, fmt.Sprint("label-", n))
		}
		lookup["labels"] = labels
		refund["requires"] = []object{{"after": "lookup", "same": object{"id": "id"}}}
		policy["limits"] = []object{{"name": "once", "tools": []string{"refund"}, "per": []string{"run", "arguments.id"}, "max_calls": 1}}
	}
	return policy
}

// bytesPerRun fills some runs, and returns how much memory each gives back when it closes.
func bytesPerRun(withRules bool, runs, values int) (float64, error) {
	file, err := policyfile.Read(mustJSON(rememberingPolicy(withRules)))
	if err != nil {
		return 0, err
	}
	system, err := new(offline.Starter).Start(file.Document, time.Now())
	if err != nil {
		return 0, err
	}
	keyID, err := system.CreateKey(api.Grant{Tenant: tenants[0], Role: "bench"})
	if err != nil {
		return 0, err
	}
	for n := range runs * values {
		run, value := fmt.Sprint("run-", n/values), n%values
		pastLimit := withRules && value >= ledger.MaxRunValueCounters
		err := cmp.Or(callOffline(system, keyID, run, "lookup", value, true), callOffline(system, keyID, run, "refund", value, !pastLimit))
		if err != nil {
			return 0, err
		}
	}

	// The ledger stores calls in blocks, and the newest block keeps its calls' runs in memory. These calls fill it.
	for n := range 4000 {
		if err := callOffline(system, keyID, "other", "lookup", 2+n, true); err != nil {
			return 0, err
		}
	}

	// Calls are forgotten only when something else happens, so each wait is followed by a call in another run.
	var heaps [2]runtime.MemStats
	for i, wait := range []time.Duration{3 * time.Hour, 22 * time.Hour} {
		if err := cmp.Or(system.Wait(wait), callOffline(system, keyID, "other", "lookup", i, true)); err != nil {
			return 0, err
		}
		runtime.GC()
		runtime.GC() // the second collection empties the pools of buffers
		runtime.ReadMemStats(&heaps[i])
	}
	runtime.KeepAlive(system)
	return (float64(heaps[0].HeapAlloc) - float64(heaps[1].HeapAlloc)) / float64(runs), nil
}

// callOffline makes a call, which must be allowed or not as given, and completes it if it is.
func callOffline(system scenario.System, keyID, run, tool string, value int, allowed bool) error {
	id := fmt.Sprint(run, "-", tool, "-", value)
	decision, err := system.Decide(keyID, api.Intent{IntentID: id, RunID: run, Tool: tool, Arguments: fmt.Appendf(nil, `{"id":%d}`, value)})
	switch {
	case err != nil:
		return err
	case (decision.Decision == api.Allow) != allowed:
		return fmt.Errorf("%s was answered %s. %s", id, decision.Decision, decision.Message)
	case allowed:
		return system.Complete(keyID, api.Completion{IntentID: id, Outcome: api.OutcomeSuccess})
	default:
		return nil
	}
}
