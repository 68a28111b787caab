package payloads_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/secrets/keyring"
	"github.com/remit-gateway/remit/internal/secrets/payloads"
	"github.com/remit-gateway/remit/internal/testbed"
)

type rig struct {
	t *testing.T
	*testbed.NATS
	*payloads.Store
}

func newRig(t *testing.T) *rig {
	server := testbed.StartNATS(t)
	return &rig{t, server, testbed.Must(payloads.Open(t.Context(), server.JS, keyring.History{{1}}, 1))}
}

func (r *rig) onDisk(content []byte) (found bool) {
	files := os.DirFS(r.Dir)
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		stored, _ := fs.ReadFile(files, path)
		found = found || bytes.Contains(stored, content)
		return nil
	})
	return found
}

// sealed returns the bytes of a stream's message, which are known to be on disk.
func (r *rig) sealed(stream, ref string) []byte {
	position := testbed.Must(strconv.ParseUint(ref, 10, 64))
	data := testbed.Must(testbed.Must(r.JS.Stream(r.t.Context(), stream)).GetMsg(r.t.Context(), position)).Data
	if !r.onDisk(data) {
		r.t.Fatalf("%s %s cannot be seen on disk", stream, ref)
	}
	return data
}

func (r *rig) put(tenant, run string, lifetime time.Duration) string {
	return testbed.Must(r.Put(r.t.Context(), payloads.Owner{Kind: payloads.Arguments, ID: "c", Tenant: tenant, RunID: run}, []byte("canary"), lifetime))
}

func (r *rig) has(ref string) bool {
	return testbed.Must(r.Find(r.t.Context(), ref, payloads.Arguments, "c")) != nil
}

func TestEntriesAreSealedAndBoundToTheirOwner(t *testing.T) {
	ctx, r := t.Context(), newRig(t)
	owner := payloads.Owner{Kind: payloads.Arguments, ID: "call_1", Tenant: "acme", RunID: "rün 1"}
	content := bytes.Repeat([]byte("canary"), 300_000) // more than one message holds

	kept := testbed.Must(r.Put(ctx, owner, content, time.Hour))
	if got, err := r.Get(ctx, kept, owner.Kind, owner.ID); err != nil || !bytes.Equal(got, content) {
		t.Errorf("got %d bytes back (%v)", len(got), err)
	}
	if _, err := r.Get(ctx, kept, owner.Kind, "call_2"); !errors.Is(err, payloads.ErrGone) {
		t.Errorf("read as another call's: %v", err)
	}
	if _, err := testbed.Must(payloads.Open(ctx, r.JS, keyring.History{{2}}, 1)).Get(ctx, kept, owner.Kind, owner.ID); err == nil {
		t.Error("read with another key")
	}
	if r.onDisk([]byte("canary")) {
		t.Error("a file holds the content")
	}
	if match := testbed.Must(r.Match(ctx, api.Erasure{RunID: "rün 1"})); match.Len() != 1 {
		t.Errorf("its parts count as %d entries", match.Len())
	}
}

func TestAnEntrysKeyLeavesTheDiskWhenItsLifetimeIsOver(t *testing.T) {
	r := newRig(t)
	brief, kept := r.put("acme", "r", time.Millisecond), r.put("acme", "r", time.Hour)
	tenantKey, briefKey, keptKey := r.sealed(payloads.KeysStream, "1"), r.sealed(payloads.KeysStream, "2"), r.sealed(payloads.KeysStream, "3")
	testbed.Eventually(t, "the brief entry's key is overwritten", func() bool { return r.Sweep(t.Context()) == nil && !r.onDisk(briefKey) })
	if r.has(brief) || !r.has(kept) || !r.onDisk(tenantKey) || !r.onDisk(keptKey) {
		t.Errorf("the brief entry is there: %t; the other: %t", r.has(brief), r.has(kept))
	}
}

func TestErasureOverwritesARunsEntriesOrATenantsKey(t *testing.T) {
	ctx, r := t.Context(), newRig(t)
	first, second, other := r.put("acme", "1", time.Hour), r.put("acme", "2", time.Hour), r.put("globex", "1", time.Hour)
	entry, tenantKey := r.sealed(payloads.Stream, first), r.sealed(payloads.KeysStream, "1")
	erase := func(erasure api.Erasure, until time.Time) string {
		match := testbed.Must(r.Match(ctx, erasure))
		err := r.Erase(ctx, match, until)
		return fmt.Sprint(err, match.Len(), r.has(first), r.has(second), r.has(other), r.onDisk(entry), r.onDisk(tenantKey))
	}
	later := time.Now().Add(time.Hour)
	for _, test := range []struct {
		erasure api.Erasure
		until   time.Time
		want    string
	}{
		{api.Erasure{Tenant: "acme", RunID: "1"}, time.Time{}, "<nil> 1 true true true true true"},
		{api.Erasure{Tenant: "acme", RunID: "1"}, later, "<nil> 0 false true true false true"},
		{api.Erasure{Tenant: "acme"}, time.Time{}, "<nil> 1 false false true false false"},
		{api.Erasure{Tenant: "acme"}, later, "<nil> 0 false false true false false"},
	} {
		if got := erase(test.erasure, test.until); got != test.want {
			t.Errorf("%+v: got %s; want %s", test, got, test.want)
		}
	}
	if !r.has(r.put("acme", "3", time.Hour)) {
		t.Error("the tenant can store nothing after its erasure")
	}
}

func TestAMatchSeesPastOneBatch(t *testing.T) {
	r := newRig(t)
	for i := range 1100 {
		r.put("acme", fmt.Sprint(i%2), time.Hour)
	}
	if match := testbed.Must(r.Match(t.Context(), api.Erasure{RunID: "1"})); match.Len() != 550 {
		t.Errorf("it finds %d", match.Len())
	}
}
