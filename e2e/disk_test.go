package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/internal/testbed"
)

func TestAFullDiskStopsDecisionsUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	const stops, restarted, resumes = "decisions stop until there is room", "NATS has been restarted", "disk has room again"
	disk := testbed.MountDisk(t)
	w := stopped(t, noEngine)
	w.Data = disk.Dir
	w.restart()
	w.apply(basePolicy)
	key := w.bot()
	said := func(words string) int { return strings.Count(w.Output(), words) }

	load := w.startTraffic(key, "search")
	defer load.stop()
	load.awaitMore(t, 100)
	// If Remit sees the disk fill before a write meets it, none fails, and it is filled again.
	for round := 1; said(restarted) == 0; round++ {
		if round > 10 {
			t.Fatal("no write has failed")
		}
		disk.Fill(0)
		testbed.Eventually(t, "the full disk is reported", func() bool { return said(stops) >= round })
		response, refusal := w.send(key.Secret, "POST /v1/intents", fmt.Sprintf(`{"intent_id":"full-%d","run_id":"full","tool":"search"}`, round))
		equal(t, refusal, response.StatusCode, http.StatusServiceUnavailable)
		contains(t, refusal, "disk is full")

		disk.Free()
		testbed.Eventually(t, "the room is reported", func() bool { return said(resumes) >= round })
		load.awaitMore(t, 100)
		equal(t, "reports of a full disk, and of room", fmt.Sprint(said(stops), said(resumes)), fmt.Sprint(round, round))
	}
	load.stop()
	contains(t, w.cli("log", "verify"), "intact")

	// What a new process finds on the disk must hold every decision that a caller was given.
	w.Kill()
	disk.Fill(0)
	contains(t, fmt.Sprint(w.Start()), "the log's disk is full: less than 16 MiB is free")
	disk.Free()
	w.restart()
	load.remembers(t, w.as(key), load.soFar())
	contains(t, w.cli("log", "verify"), "intact")
}
