package payloads_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/remit-gateway/remit/internal/keyring"
	"github.com/remit-gateway/remit/internal/payloads"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestEntriesAreSealedBoundAndShortLived(t *testing.T) {
	ctx, server := t.Context(), testbed.StartNATS(t)
	store := testbed.Must(payloads.Open(ctx, server.JS, payloads.Stream, keyring.Key{1}, 1))
	owner := payloads.Owner{Kind: payloads.Arguments, ID: "call_1", Tenant: "acme", RunID: "rün 1"}
	content := bytes.Repeat([]byte("canary"), 300_000) // more than one message holds

	kept := testbed.Must(store.Put(ctx, owner, content, time.Hour))
	brief := testbed.Must(store.Put(ctx, owner, []byte("canary"), time.Millisecond))
	if got, err := store.Get(ctx, kept, owner.Kind, owner.ID); err != nil || !bytes.Equal(got, content) {
		t.Errorf("got %d bytes back (%v)", len(got), err)
	}
	if _, err := store.Get(ctx, kept, owner.Kind, "call_2"); !errors.Is(err, payloads.ErrGone) {
		t.Errorf("read as another call's: %v", err)
	}
	if _, err := testbed.Must(payloads.Open(ctx, server.JS, payloads.Stream, keyring.Key{2}, 1)).Get(ctx, kept, owner.Kind, owner.ID); err == nil {
		t.Error("read with another key")
	}
	files := os.DirFS(server.Dir)
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		if stored, _ := fs.ReadFile(files, path); bytes.Contains(stored, []byte("canary")) {
			t.Errorf("%s holds the content", path)
		}
		return nil
	})

	testbed.Eventually(t, "the brief entry is gone", func() bool {
		_, err := store.Get(ctx, brief, owner.Kind, owner.ID)
		return errors.Is(err, payloads.ErrGone)
	})
	if _, err := store.Get(ctx, kept, owner.Kind, owner.ID); err != nil {
		t.Errorf("the other entry went with it: %v", err)
	}
}
