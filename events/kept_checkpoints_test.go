package events_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

// history returns the export of a log with a commit for each letter, and the checkpoint at each of its sizes.
func history(seed byte, runs string) (export []byte, notes []string) {
	signer, key, _ := keyring.Key{seed}.CheckpointKeys()
	log := testbed.NewLog()
	verifier := events.NewVerifier()
	notes = []string{testbed.Must(verifier.Checkpoint().Sign(signer))}
	for _, run := range runs {
		commit := log.Append(events.Ledger, closed(string(run)))
		if err := verifier.Add(commit); err != nil {
			panic(err)
		}
		export = append(export, events.ExportLine(commit)...)
		notes = append(notes, testbed.Must(verifier.Checkpoint().Sign(signer)))
	}
	return append(export, events.ExportEnd{Checkpoint: notes[len(runs)], VerifierKey: key}.Line()...), notes
}

func TestAnExportIsCheckedAgainstKeptCheckpoints(t *testing.T) {
	_, notes := history(1, "abcdef")
	_, otherLogNotes := history(2, "abcdef")
	asJSON := func(size int) string {
		return fmt.Sprintf("{\n  \"size\": %d,\n  \"note\": %q\n}\n", size, notes[size])
	}
	for _, row := range []struct{ name, log, file, want string }{
		{"the same log", "abcdef", notes[6], "holds 1"},
		{"a longer log", "abcdefg", notes[6] + notes[0] + notes[2] + notes[2], "holds 4"},
		{"as Windows saves it", "abcdef", "\ufeff" + strings.ReplaceAll(notes[3]+"\n\n"+asJSON(4)+notes[5], "\n", "\r\n"), "holds 3"},
		{
			"without blank lines or a final newline", "abcdef",
			strings.TrimSpace(strings.ReplaceAll(notes[3]+notes[4], "\n\n", "\n")),
			"holds 2",
		},
		{"JSON on one line", "abcdef", strings.ReplaceAll(asJSON(1)+asJSON(6), "\n", ""), "holds 2"},

		{
			"cut by one", "abcde", notes[6],
			"position 6: its tail was cut: it has 5 commits, and the checkpoint at line 1 of kept was signed for 6",
		},
		{
			"cut", "abc", notes[4] + asJSON(6) + notes[2],
			"position 4: its tail was cut: it has 3 commits, and the checkpoint at line 6 of kept was signed for 6",
		},
		{
			"rewritten", "abcXefg", notes[6] + notes[2] + notes[5],
			"position 3: it was rewritten between there and position 5: its root is not the one that the checkpoint at line 11",
		},
		{
			"rewritten at its end", "abcdeX", notes[5] + notes[6],
			"position 6: it was rewritten between there and position 6",
		},
		{
			"rewritten and shorter", "aXc", notes[6] + notes[3],
			"position 1: it was rewritten between there and position 3",
		},

		{"another log's", "abcdef", notes[1] + otherLogNotes[2], "the checkpoint at line 6 of kept is not signed by this log's key"},
		{"a raised size", "abcdef", strings.Replace(notes[6], "\n6\n", "\n9\n", 1), "the checkpoint at line 1 of kept is not signed"},
		{"an empty file", "abcdef", "\r\n", "kept holds no checkpoint"},
		{"a job's error", "abcdef", notes[1] + "\nremit: connection refused\n" + notes[2], "line 7 of kept does not begin a checkpoint"},
		{"half a note", "abcdef", notes[1] + notes[2][:40], "line 6 of kept does not begin a checkpoint"},
		{"other JSON", "abcdef", `{"code":"forbidden"}`, "line 1 of kept does not begin a checkpoint"},
		{"another note", "abcdef", `{"note":"hello"}`, "the note at line 1 of kept is not a checkpoint"},
	} {
		export, _ := history(1, row.log)
		var verified events.Verified
		kept, err := events.ReadCheckpoints(strings.NewReader(row.file), "kept")
		if err == nil {
			verified, err = events.VerifyExportAgainst(bytes.NewReader(export), "", kept)
		}
		got := fmt.Sprint("holds ", verified.KeptCheckpoints)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, row.want) {
			t.Errorf("%s: got %q; want %q", row.name, got, row.want)
		}
	}
}
