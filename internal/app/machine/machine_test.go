package machine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/transport/mcpclient"
)

func TestLowSpaceIsAWarningAndThenAFailure(t *testing.T) {
	for free, want := range map[uint64]api.SetupStatus{15 << 20: api.SetupFailure, 16 << 20: api.SetupWarning, 1 << 30: api.SetupOK} {
		if got := judgeSpace("data", free); got.Status != want || (got.Fix == "") != (want == api.SetupOK) {
			t.Errorf("with %d bytes free: got %+v; want %s", free, got, want)
		}
	}
}

func TestASandboxThatCannotBeMadeIsAFailure(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	commands := []mcpclient.Command{{ServerID: "files"}}
	if got := checkSandbox(t.Context(), commands); got.Status != api.SetupFailure || !strings.Contains(got.Fix, "install bubblewrap") {
		t.Errorf("without bwrap: got %+v", got)
	}
	for _, name := range []string{"bwrap", "true"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\necho bwrap: no namespaces; exit 1\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if got := checkSandbox(t.Context(), commands); got.Status != api.SetupFailure || !strings.Contains(got.Message, "no namespaces") {
		t.Errorf("with a bwrap that fails: got %+v", got)
	}
}
