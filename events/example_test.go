package events_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit-gateway/remit/events"
)

func ExampleVerifyExport() {
	export := sample.export  // the output of "remit log export"
	trustedKey := sample.key // from /.well-known/remit-log-key, saved ahead of time

	verified, err := events.VerifyExport(bytes.NewReader(export), trustedKey)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verified.Commits, "commits are intact")

	// Any edit is detected, and traced to its commit.
	edited := bytes.Replace(export, []byte(`"cost_usd":"0.02"`), []byte(`"cost_usd":"0.01"`), 1)
	_, err = events.VerifyExport(bytes.NewReader(edited), trustedKey)
	if damage, ok := errors.AsType[*events.Damage](err); ok {
		fmt.Println("the edited copy fails at position", damage.Position)
	}
	// Output:
	// 4 commits are intact
	// the edited copy fails at position 4
}

// A log that was truncated and signed again is consistent. Only a checkpoint that was stored elsewhere exposes it.
func ExampleVerifyExportAgainst() {
	saved := strings.NewReader(sample.checkpoint) // the output of "remit log checkpoint"
	kept, err := events.ReadCheckpoints(saved, "saved.txt")
	if err != nil {
		log.Fatal(err)
	}

	_, err = events.VerifyExport(bytes.NewReader(sample.truncated), sample.key)
	fmt.Println(err)
	_, err = events.VerifyExportAgainst(bytes.NewReader(sample.truncated), sample.key, kept)
	fmt.Println(err)
	// Output:
	// <nil>
	// the log fails at position 4: its tail was cut: it has 3 commits, and the checkpoint at line 1 of saved.txt was signed for 4
}

// This example reads the events of an export. ParseCommit checks no signature, so call VerifyExport first.
func ExampleParseCommit() {
	lines := bufio.NewScanner(bytes.NewReader(sample.export))
	lines.Buffer(nil, 2*events.MaxCommitBytes)
	for lines.Scan() {
		var line struct {
			Position uint64         `json:"position"`
			Commit   jsontext.Value `json:"commit"`
		}
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			log.Fatal(err)
		}
		if line.Commit == nil {
			break // The last line is the signed checkpoint.
		}
		commit, err := events.ParseCommit(line.Position, line.Commit)
		if err != nil {
			log.Fatal(err)
		}
		decoded, err := commit.Events()
		if err != nil {
			log.Fatal(err)
		}
		for _, event := range decoded {
			fmt.Println(commit.Position, events.Name(event.Data), events.RefOf(event.Data).RunID)
		}
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 intent.cleared ticket-4711
	// 2 budget.reserved ticket-4711
	// 3 intent.denied ticket-4712
	// 4 budget.settled ticket-4711
}

func ExampleEvidence_Verify() {
	file := sample.evidence // the response of GET /v1/runs/{run_id}/evidence

	var evidence events.Evidence
	if err := json.Unmarshal(file, &evidence); err != nil {
		log.Fatal(err)
	}
	proven, err := evidence.Verify(sample.key)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println("run", evidence.RunID)
	for _, event := range proven {
		switch data := event.Data.(type) {
		case *events.IntentCleared:
			fmt.Println("asked for", data.Tool)
		case *events.BudgetReserved:
			fmt.Println("allowed, with a hold of", data.HoldUSD.Dollars())
		case *events.BudgetSettled:
			fmt.Println("ended in", data.Outcome, "and cost", data.CostUSD.Dollars())
		}
	}
	// Output:
	// run ticket-4711
	// asked for docs.search
	// allowed, with a hold of $0.05
	// ended in success and cost $0.02
}
