package events_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

// rootOf computes an RFC 6962 root with the reference implementation.
func rootOf(leaves ...[]byte) events.Hash {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for n, leaf := range leaves {
		stored = append(stored, testbed.Must(tlog.StoredHashes(int64(n), leaf, reader))...)
	}
	return testbed.Must(tlog.TreeHash(int64(len(leaves)), reader))
}

// closed returns a small event to fill a log with.
func closed(run string) events.Data { return &events.RunClosed{Tenant: "acme", RunID: run} }

func TestACommitIsStoredAsDocumented(t *testing.T) {
	commit := testbed.NewLog().Append(events.Ledger, closed(`r"1`))
	header := `{"v":1,"subject":"remit.log.budget-ledger.0","prev":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=","read_to":0,` +
		`"time":"2026-01-30T12:00:00Z"`
	data := `{"tenant":"acme","run_id":"r\"1"}`
	event := `{"specversion":"1.0","id":"0000000000000000-0","source":"remit/budget-ledger","type":"remit.run.closed.v1",` +
		`"time":"2026-01-30T12:00:00Z","data":` + data + `}`
	if want := header + `,"events":[` + event + `]}`; string(commit.Bytes) != want {
		t.Errorf("stored as\n%s\nwant\n%s", commit.Bytes, want)
	}
	if commit.Hash != rootOf([]byte(header+"}"), []byte(event)) || string(commit.StoredData(0)) != data {
		t.Error("the hash or the data is not that of the stored bytes")
	}
}

func TestRootsAgreeWithTheReference(t *testing.T) {
	log := testbed.NewLog()
	verifier := events.NewVerifier()
	var leaves [][]byte
	for n := range 40 {
		commit := log.Append(events.Ledger, slices.Repeat([]events.Data{closed("r")}, n+1)...)
		header, _, _ := bytes.Cut(commit.Bytes, []byte(`,"events"`))
		parts := [][]byte{append(bytes.Clone(header), '}')}
		for _, stored := range commit.Stored {
			parts = append(parts, stored)
		}
		leaves = append(leaves, commit.Hash[:])
		if err := verifier.Add(commit); err != nil || commit.Hash != rootOf(parts...) || verifier.Checkpoint().Root != rootOf(leaves...) {
			t.Fatalf("at %d commits the roots differ (%v)", n+1, err)
		}
	}
}

// fill gives every field a value other than its zero value.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.Struct:
		if value.Type() == reflect.TypeFor[time.Time]() {
			value.Set(reflect.ValueOf(testbed.NewLog().Now))
			return
		}
		for i := range value.NumField() {
			fill(value.Field(i))
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			value.SetBytes([]byte("7")) // this is valid as raw JSON too
			return
		}
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case reflect.Map:
		element := reflect.New(value.Type().Elem()).Elem()
		fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("key"), element)
	case reflect.String:
		value.SetString("text")
	case reflect.Bool:
		value.SetBool(true)
	default:
		value.Set(reflect.ValueOf(7).Convert(value.Type()))
	}
}

func TestEveryFieldOfEveryEventRoundTrips(t *testing.T) {
	for _, data := range events.Types() {
		fill(reflect.ValueOf(data).Elem())
		decoded, err := testbed.NewLog().Append(events.Registry, data).Events()
		if err != nil || !reflect.DeepEqual(decoded[0].Data, data) {
			t.Errorf("%s came back as %+v (%v)", data.Type(), decoded, err)
		}
	}
}

func TestInvalidUTF8IsNeverStored(t *testing.T) {
	if commit, _, err := events.NewCommit(events.Ledger, events.Hash{}, 0, []events.Event{{Data: closed("r\xff")}}); err == nil {
		t.Errorf("it was stored as %q", commit.Bytes)
	}
}

func TestAnEventFromALaterVersionIsNeverSkipped(t *testing.T) {
	stored := bytes.Replace(testbed.NewLog().Append(events.Ledger, closed("r")).Bytes, []byte("closed.v1"), []byte("closed.v2"), 1)
	_, err := testbed.Must(events.ParseCommit(1, stored)).Events()
	if err == nil || !strings.Contains(err.Error(), "unknown to this version") {
		t.Errorf("got %v", err)
	}
}

func TestAnAmbiguousEnvelopeIsRejected(t *testing.T) {
	genuine := string(testbed.NewLog().Append(events.Ledger, closed("r")).Bytes)
	for _, change := range [][2]string{
		{`"id":"0`, `"id":"\u0030`},
		{`"id":"`, `"type":"remit.run.closed.v1","id":"`},
		{`"source":"`, `"source":"\"`},
		{`Z","data"`, `","data"`},
		{`,"data":`, `,"Data":`},
		{`}}]}`, `},"data":{}}]}`},
		{`}}]}`, `},"type":"remit.task.closed.v1"}]}`},
	} {
		changed := strings.Replace(genuine, change[0], change[1], 1)
		if decoded, err := testbed.Must(events.ParseCommit(1, []byte(changed))).Events(); err == nil {
			t.Errorf("%s is read as %+v", changed, decoded)
		}
	}
}

func TestEventsThatDoNotFitAreLeftForTheNextCommit(t *testing.T) {
	pending := slices.Repeat([]events.Event{{Time: time.Now(), Data: &events.PolicyChunk{Text: strings.Repeat("x", 100<<10)}}}, 12)
	commit, rest, err := events.NewCommit(events.Registry, events.Hash{}, 0, pending)
	if err != nil || len(commit.Stored) != 5 || len(rest) != 7 || len(commit.Bytes) > events.MaxCommitBytes {
		t.Errorf("%d events in %d bytes, and %d left (%v)", len(commit.Stored), len(commit.Bytes), len(rest), err)
	}
}

// export returns the lines of a log with several writers and a checkpoint at position 4, and its key.
func export(seed byte, secondRun string) (lines [][]byte, key string) {
	signer, key, _ := keyring.Key{seed}.CheckpointKeys()
	log := testbed.NewLog()
	verifier := events.NewVerifier()
	sign := func() string { return testbed.Must(verifier.Checkpoint().Sign(signer)) }
	writers := []events.Service{events.Ledger, events.Registry, events.Ledger, events.Audit, events.Authorization, events.Ledger}
	for i, writer := range writers {
		data := closed(fmt.Sprint("run-", i))
		if writer == events.Audit {
			data = &events.CheckpointSigned{Note: sign()}
		} else if i == 1 {
			data = closed(secondRun)
		}
		commit := log.Append(writer, data)
		if err := verifier.Add(commit); err != nil {
			panic(err)
		}
		lines = append(lines, events.ExportLine(commit))
	}
	return append(lines, events.ExportEnd{Checkpoint: sign(), VerifierKey: key}.Line()), key
}

// failsAt returns the position at which verification of an export fails, or 0 if it passes.
func failsAt(lines [][]byte, key string) int {
	_, err := events.VerifyExport(bytes.NewReader(bytes.Join(lines, nil)), key)
	if damage, ok := errors.AsType[*events.Damage](err); ok {
		return int(damage.Position)
	}
	if err != nil {
		panic(err)
	}
	return 0
}

func TestEveryChangedByteFailsAtItsLine(t *testing.T) {
	lines, key := export(1, "run-1")
	if at := failsAt(lines, key); at != 0 {
		t.Fatalf("the original fails at %d", at)
	}
	for n, line := range lines {
		for i := range len(line) - 1 {
			line[i] ^= 1
			if at := failsAt(lines, key); at != n+1 {
				t.Errorf("with byte %d of line %d changed, it fails at %d", i, n+1, at)
			}
			line[i] ^= 1
		}
	}
}

func TestDroppedSwappedAndAddedLinesFailAtTheirPosition(t *testing.T) {
	lines, key := export(1, "run-1")
	for n := range lines {
		if at := failsAt(slices.Delete(slices.Clone(lines), n, n+1), key); at != n+1 {
			t.Errorf("without line %d, it fails at %d", n+1, at)
		}
		if at := failsAt(slices.Insert(slices.Clone(lines), n, lines[n]), key); at != n+2 {
			t.Errorf("with line %d twice, it fails at %d", n+1, at)
		}
		for other := n + 1; other < len(lines); other++ {
			swapped := slices.Clone(lines)
			swapped[n], swapped[other] = swapped[other], swapped[n]
			if at := failsAt(swapped, key); at != n+1 {
				t.Errorf("with lines %d and %d swapped, it fails at %d", n+1, other+1, at)
			}
		}
	}
}

func TestAForgerWhoRecomputesHashesIsCaughtByTheSignature(t *testing.T) {
	lines, key := export(1, "run-1")
	forged, forgersKey := export(2, "forged")
	if at := failsAt(slices.Concat(forged[:2], lines[2:]), key); at != 1 {
		t.Errorf("one forged line fails at %d; want 1, the first that its checkpoint covers", at)
	}
	if at := failsAt(slices.Concat(forged[:6], lines[6:]), key); at != 4 {
		t.Errorf("a rewritten log under the real last checkpoint fails at %d", at)
	}
	if failsAt(forged, key) == 0 {
		t.Error("a log signed with another key passes")
	}
	verified, err := events.VerifyExport(bytes.NewReader(bytes.Join(forged, nil)), "")
	if err != nil || verified.VerifierKey != forgersKey {
		t.Errorf("without a trusted key, the result must name the one that was used: %+v, %v", verified, err)
	}
}

func TestAnExportSurvivesWindowsLineEndsAndATrailingBlankLine(t *testing.T) {
	lines, key := export(1, "run-1")
	windows := bytes.ReplaceAll(bytes.Join(lines, nil), []byte("\n"), []byte("\r\n"))
	if at := failsAt([][]byte{windows, []byte("\r\n")}, key); at != 0 {
		t.Errorf("it fails at %d", at)
	}
}
