package chengine

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

func TestMain(m *testing.M) {
	BecomeChild()
	os.Exit(m.Run())
}

func TestABusyPortIsReportedAndRetriedWithoutDiscardingTheData(t *testing.T) {
	engine := testbed.Must(New(DefaultLibrary(), t.TempDir(), "password"))
	testbed.Check(t, engine.Err())
	marker := filepath.Join(engine.dir, dataFolder, "marker")
	testbed.Check(t, os.MkdirAll(marker, 0o700))
	occupant := testbed.Must(net.Listen("tcp", engine.address))
	defer occupant.Close()
	var running sync.WaitGroup
	running.Go(func() { engine.Run(t.Context()) })
	t.Cleanup(running.Wait)

	testbed.Eventually(t, "the failure is reported", func() bool { return engine.Err() != nil })
	if err := engine.Err(); !strings.Contains(err.Error(), "Address already in use") {
		t.Errorf("the failure is reported as: %v", err)
	}
	testbed.Check(t, occupant.Close())
	testbed.Eventually(t, "the engine starts", func() bool { return engine.Err() == nil })
	if _, err := os.Stat(marker); err != nil {
		t.Errorf("the data was discarded: %v", err)
	}
}
