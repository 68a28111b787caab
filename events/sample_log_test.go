package events_test

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/testbed"
)

// sample is the input of the examples.
var sample = newSampleLog()

// sampleLog holds what Remit would give an auditor for a log with one allowed call and one denied call.
type sampleLog struct {
	key        string // the log's public key
	checkpoint string // a signed checkpoint of the entire log
	export     []byte
	truncated  []byte // a validly signed export without the last commit
	evidence   []byte // the evidence file of the allowed call's run
}

func newSampleLog() sampleLog {
	allowed := events.CallRef{CallID: "call-1", Tenant: "acme", RunID: "ticket-4711"}
	denied := events.CallRef{CallID: "call-2", Tenant: "acme", RunID: "ticket-4712"}
	log := testbed.NewLog()
	cleared := log.Append(events.Authorization, &events.IntentCleared{Call: events.Call{CallRef: allowed, Tool: "docs.search"}})
	reserved := log.Append(events.Ledger, &events.BudgetReserved{CallRef: allowed, HoldUSD: 5 * api.Dollar / 100})
	log.Append(events.Authorization, &events.IntentDenied{Call: events.Call{CallRef: denied}, Reason: api.ReasonUnknownTool})
	settled := log.Append(events.Ledger, &events.BudgetSettled{
		CallRef: allowed, Outcome: api.OutcomeSuccess, CostUSD: 2 * api.Dollar / 100,
	})

	signer, key := logKeys()
	files := sampleLog{key: key}
	verifier := events.NewVerifier()
	var tiles events.Tiles
	var hashes []events.Hash
	var lines []byte
	for _, commit := range log.Commits {
		testbed.Must(0, verifier.Add(commit))
		tiles.Add(commit)
		hashes = append(hashes, commit.Hash)
		lines = append(lines, events.ExportLine(commit)...)

		files.checkpoint = testbed.Must(verifier.Checkpoint().Sign(signer))
		files.truncated = files.export
		files.export = slices.Concat(lines, events.ExportEnd{Checkpoint: files.checkpoint, VerifierKey: key}.Line())
	}

	prove := tiles.Prover(verifier.Size(), func(first, last uint64) ([]events.Hash, error) { return hashes[first-1 : last], nil })
	evidence := events.Evidence{Tenant: allowed.Tenant, RunID: allowed.RunID, VerifierKey: key, Checkpoint: files.checkpoint}
	for _, commit := range []*events.Commit{cleared, reserved, settled} {
		evidence.Commits = append(evidence.Commits, testbed.Must(prove(commit)))
		evidence.Events = append(evidence.Events, testbed.Must(commit.Prove(0)))
	}
	testbed.Must(0, evidence.Sign(signer))
	files.evidence = testbed.Must(json.Marshal(evidence))
	return files
}
