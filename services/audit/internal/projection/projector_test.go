package projection

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/internal/domain/catalog"
	"github.com/remit-gateway/remit/internal/testbed"
	"github.com/remit-gateway/remit/schemas"
)

func TestEachEventCountsOnceHoweverItIsBatchedOrRepeated(t *testing.T) {
	server := startServer(t)
	server.createSchema(t)
	server.createSchema(t) // Every statement must be safe to repeat.
	server.exec(t, "SYSTEM STOP MERGES remit.call_rows", "SYSTEM STOP MERGES remit.event_rows")
	log := sampleLog()
	for _, round := range []struct {
		commitsPerBatch, commitsPerEncode int
		// keepRows makes this round's rows duplicates. Otherwise the tables are emptied, so that no old row hides a
		// missing one.
		keepRows bool
	}{
		{100, 1, false},
		{100, 3, false},
		{1, 100, false},
		{4, 100, true},
		{100, 100, true},
	} {
		server.overHTTP = round.commitsPerEncode != 3 // One round uses the driver's batch, as the native protocol does.
		var batches []*insertBatch
		registry := catalog.New()
		for i, commit := range log.Commits {
			if i%round.commitsPerBatch == 0 {
				batches = append(batches, server.newInsertBatch(t.Context()))
			}
			current := batches[len(batches)-1]
			testbed.Check(t, current.add(commit, registry))
			if (i+1)%round.commitsPerEncode == 0 {
				testbed.Check(t, current.encodeFinished())
			}
		}
		if !round.keepRows {
			server.exec(t, "TRUNCATE remit.call_rows", "TRUNCATE remit.event_rows")
		}
		for _, next := range slices.Backward(batches) {
			testbed.Check(t, next.send())
			next.close()
		}
		server.expectSampleLog(t, fmt.Sprintf("after sending %+v in reverse order", round))
	}
	server.exec(t, "SYSTEM START MERGES remit.call_rows", "OPTIMIZE TABLE remit.call_rows FINAL")
	server.expectSampleLog(t, "after merging")
}

func TestDeletedRowsAreRestoredOnAServerThatDeduplicatesInserts(t *testing.T) {
	server := startServer(t)
	server.createSchema(t)
	log := sampleLog()
	for _, change := range []string{
		"MODIFY SETTING non_replicated_deduplication_window = 100",
		"DELETE WHERE 1 SETTINGS mutations_sync = 1",
	} {
		server.exec(t, "ALTER TABLE remit.call_rows "+change, "ALTER TABLE remit.event_rows "+change)
		all := server.newInsertBatch(t.Context())
		registry := catalog.New()
		for _, commit := range log.Commits {
			testbed.Check(t, all.add(commit, registry))
		}
		testbed.Check(t, all.send())
		all.close()
		server.expectSampleLog(t, "after "+change)
	}
}

// The steps share one database, and each starts from what the one before left.
func TestProjectionOnAnExternalServer(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	commits := sampleLog().Commits
	log := journalOf(t, commits[:commitsToPolicyChange])
	earlyContents := server.project(t, log)

	t.Run("resumes without a rebuild", func(t *testing.T) {
		appendTo(t, log, commits[commitsToPolicyChange:]...)
		server.markTables(t)
		server.project(t, log)
		server.expectSampleLog(t, "after a restart")
		if server.wasRebuilt(t) {
			t.Error("an intact projection was rebuilt")
		}
	})

	t.Run("repairs losses", func(t *testing.T) {
		for _, loss := range []string{
			"DROP DATABASE remit SYNC",
			"ALTER TABLE remit.call_rows DROP PARTITION 202601",
			"ALTER TABLE remit.call_rows DROP COLUMN purchase",
		} {
			server.exec(t, loss)
			server.project(t, log)
			server.expectSampleLog(t, "after "+loss)
		}
	})

	t.Run("has no views during a rebuild", func(t *testing.T) {
		testbed.Check(t, server.drop(t.Context()))
		testbed.Must(server.migrate(t.Context(), schemaVersion{}, schemas.Migrations()))
		if err := server.analyst.QueryRow(t.Context(), "SELECT count() FROM calls").Err(); !hasCode(err, codeUnknownTable) {
			t.Errorf("a view during a rebuild gives %v; want UNKNOWN_TABLE", err)
		}
		server.project(t, log)
	})

	t.Run("leaves another log's rows alone", func(t *testing.T) {
		otherLog := testbed.NewLog()
		otherLog.CreateKey("other", api.Grant{})
		other := server.start(t, journalOf(t, otherLog.Commits))
		if _, err := other.contents(); err == nil || !strings.Contains(err.Error(), "another log's") {
			t.Errorf("a projector with another log gives %v; want a refusal", err)
		}
		other.stop()
		server.expectSampleLog(t, "after another log was given the database")
	})

	t.Run("follows a log that has lost its tail", func(t *testing.T) {
		server.start(t, journalOf(t, commits[:commitsToPolicyChange])).expect(earlyContents)
	})
}
