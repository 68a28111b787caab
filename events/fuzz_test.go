package events_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/note"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/testbed"
)

func FuzzACommitHasNoByteOutsideItsHash(f *testing.F) {
	for _, data := range events.Types() {
		fill(reflect.ValueOf(data).Elem())
		f.Add(testbed.NewLog().Append(events.Ledger, data, closed("r")).Bytes)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		commit, err := events.ParseCommit(1, stored)
		if err != nil {
			return
		}
		header, _, _ := bytes.Cut(stored, []byte(`,"events":[`))
		leaves := [][]byte{append(bytes.Clone(header), '}')}
		size := len(header) + len(`,"events":[]}`) + max(len(commit.Stored)-1, 0)
		for _, event := range commit.Stored {
			leaves = append(leaves, event)
			size += len(event)
		}
		if commit.Hash != rootOf(leaves...) || size != len(stored) {
			t.Fatalf("its hash is not the root of its %d parts, or they are only %d of its bytes", len(leaves), size)
		}
		decoded, err := commit.Events()
		if err != nil || len(decoded) == 0 {
			return
		}
		var envelope struct {
			ID   string    `json:"id"`
			Type string    `json:"type"`
			Time time.Time `json:"time"`
		}
		err = json.Unmarshal(commit.Stored[0], &envelope, jsontext.AllowDuplicateNames(true))
		first := decoded[0]
		if err != nil || envelope.ID != first.ID || envelope.Type != first.Data.Type() || !envelope.Time.Equal(first.Time) {
			t.Errorf("it is read as %+v, and as JSON is %+v (%v)", first, envelope, err)
		}
		written := testbed.NewLog().Append(events.Ledger, decoded[0].Data)
		again, err := written.Events()
		if err != nil || !bytes.Equal(testbed.NewLog().Append(events.Ledger, again[0].Data).Bytes, written.Bytes) {
			t.Errorf("its event is written as %s, which reads otherwise (%v)", written.Bytes, err)
		}
	})
}

func FuzzOnlyTheSignedExportVerifies(f *testing.F) {
	lines, key := export(1, "run-1")
	forged, _ := export(2, "forged")
	genuine := bytes.Join(lines, nil)
	windows := bytes.ReplaceAll(genuine, []byte("\n"), []byte("\r\n"))
	for _, seed := range [][]byte{genuine, bytes.Join(forged, nil), bytes.Join(lines[:3], nil), windows, nil} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := events.VerifyExport(bytes.NewReader(file), key)
		maxPosition := uint64(bytes.Count(file, []byte("\n")) + 2)
		damage, isDamage := errors.AsType[*events.Damage](err)
		if err != nil && (!isDamage || damage.Position < 1 || damage.Position > maxPosition) {
			t.Errorf("it fails with %#v", err)
		}
		// A prefix of the log that ends in one of its own checkpoints is valid.
		// Only a later checkpoint that was kept outside the log would expose it.
		commits := bytes.TrimSpace(bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")))
		commits = commits[:bytes.LastIndexByte(commits, '\n')+1]
		if err == nil && (len(commits) == 0 || !bytes.HasPrefix(genuine, commits)) {
			t.Error("an altered export passes verification")
		}
	})
}

func logKeys() (note.Signer, string) {
	signer, key, _ := keyring.Key{}.CheckpointKeys()
	return signer, key
}

func FuzzOnlyTheSignedCheckpointOpens(f *testing.F) {
	signer, key := logKeys()
	verifier := testbed.Must(note.NewVerifier(key))
	want := events.Checkpoint{Size: 7, Root: events.Hash{1}}
	f.Add(testbed.Must(want.Sign(signer)), uint64(7))
	f.Add("remit-log\n7\n\n", uint64(1<<64-1))
	f.Fuzz(func(t *testing.T, signed string, size uint64) {
		if got, err := events.OpenCheckpoint(signed, verifier); err == nil && got != want {
			t.Errorf("it opens as %v", got)
		}
		other := events.Checkpoint{Size: size, Root: rootOf([]byte(signed))}
		if got, err := events.OpenCheckpoint(testbed.Must(other.Sign(signer)), verifier); err != nil || got != other {
			t.Errorf("%v comes back as %v (%v)", other, got, err)
		}
	})
}

func FuzzEvidenceVerifiesOnlyWithItsOwnEvents(f *testing.F) {
	signer, key := logKeys()
	log := testbed.NewLog()
	verifier := events.NewVerifier()
	tiles := new(events.Tiles)
	var hashes []events.Hash
	for range 3 {
		commit := log.Append(events.Ledger, closed("other"), closed("run"))
		testbed.Must(0, verifier.Add(commit))
		tiles.Add(commit)
		hashes = append(hashes, commit.Hash)
	}
	prove := tiles.Prover(verifier.Size(), func(first, last uint64) ([]events.Hash, error) { return hashes[first-1 : last], nil })
	genuine := events.Evidence{Tenant: "acme", RunID: "run", VerifierKey: key, Checkpoint: testbed.Must(verifier.Checkpoint().Sign(signer))}
	for _, commit := range log.Commits[1:] {
		genuine.Commits = append(genuine.Commits, testbed.Must(prove(commit)))
		genuine.Events = append(genuine.Events, testbed.Must(commit.Prove(1)))
	}
	testbed.Must(0, genuine.Sign(signer))
	want := testbed.Must(genuine.Verify(key))
	file := testbed.Must(json.Marshal(genuine))
	f.Add(file)
	f.Add(bytes.Replace(file, []byte(`"ordinal":1`), []byte(`"ordinal":0`), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		var evidence events.Evidence
		if json.Unmarshal(file, &evidence) != nil {
			return
		}
		got, err := evidence.Verify(key)
		if err == nil && (!reflect.DeepEqual(got, want) || evidence.Tenant != "acme" || evidence.RunID != "run") {
			t.Errorf("it verifies for %s of %s, with %+v", evidence.RunID, evidence.Tenant, got)
		}
	})
}
