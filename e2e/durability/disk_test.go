package durability_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/e2e/testkit"
	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAFullDiskStopsDecisionsUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	const stops, restarted, resumes = "decisions stop until there is room", "NATS has been restarted", "disk has room again"
	disk := testbed.MountDisk(t)
	s := testkit.NewServer(t, testkit.NoEngine)
	s.Data = disk.Dir
	s.Restart()
	s.Apply(testkit.BasePolicy)
	key := s.NewBot()
	logged := func(words string) int { return strings.Count(s.Output(), words) }

	load := startTraffic(s, key, "search")
	defer load.stop()
	load.awaitMore(t, 100)
	// Remit may notice the full disk before any write fails. The test needs a failed write, so it fills the disk until
	// one does.
	for round := 1; logged(restarted) == 0; round++ {
		if round > 10 {
			t.Fatal("no write has failed")
		}
		disk.Fill(0)
		testbed.Eventually(t, "the full disk is reported", func() bool { return logged(stops) >= round })
		response, refusal := s.Send(key.Secret, "POST /v1/intents",
			fmt.Sprintf(`{"intent_id":"full-%d","run_id":"full","tool":"search"}`, round))
		testkit.Equal(t, refusal, response.StatusCode, http.StatusServiceUnavailable)
		testkit.Contains(t, refusal, "disk is full")

		disk.Free()
		testbed.Eventually(t, "the room is reported", func() bool { return logged(resumes) >= round })
		load.awaitMore(t, 100)
		testkit.Equal(t, "reports of a full disk, and of room", fmt.Sprint(logged(stops), logged(resumes)), fmt.Sprint(round, round))
	}
	load.stop()
	testkit.Contains(t, s.CLI("log", "verify"), "intact")

	// After a crash, the disk must hold every decision that a caller received.
	s.Kill()
	disk.Fill(0)
	testkit.Contains(t, fmt.Sprint(s.Start()), "the log's disk is full: less than 16 MiB is free")
	disk.Free()
	s.Restart()
	load.checkRemembered(t, s.As(key), load.decisions())
	testkit.Contains(t, s.CLI("log", "verify"), "intact")
}
