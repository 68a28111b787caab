package recovery

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// JetStream cannot truncate a stream, so a log with damage in its middle is deleted and created again. Meanwhile a file
// in the data folder, the copy, holds the part that verifies. Its first line has the findings, and each later line one
// commit.

func copyPath(folder string) string { return filepath.Join(folder, "recovering") }

func hasCopy(folder string) bool {
	_, err := os.Stat(copyPath(folder))
	return err == nil
}

// CheckFinished returns an error if a recovery in this data folder has begun to replace the log's stream and has not
// finished.
func CheckFinished(folder string) error {
	if hasCopy(folder) {
		return errors.New("a recovery has not finished: run `remit recover` again")
	}
	return nil
}

// writeCopy writes the findings and the commits that verify. The file appears only once it is complete and synced.
func (t Target) writeCopy(ctx context.Context, log *journal.Journal, found findings) error {
	return durable.WriteNew(copyPath(t.Folder), func(file io.Writer) error {
		header, err := json.Marshal(found, jsonv1.DefaultOptionsV1())
		if err != nil {
			return err
		}
		lines := bufio.NewWriter(file) // it keeps its first error for Flush to return
		fmt.Fprintf(lines, "%s\n", header)
		for position := uint64(1); position <= found.Report.Kept; position++ {
			commit, err := log.At(ctx, position)
			if err != nil {
				return fmt.Errorf("copy the commit at position %d: %w", position, err)
			}
			fmt.Fprintf(lines, "%s\n", commit.Bytes)
		}
		return lines.Flush()
	})
}

// restoreCopy replaces the log's stream with a new one, and appends the copy's commits to it.
func (t Target) restoreCopy(ctx context.Context) (log *journal.Journal, found findings, err error) {
	file, err := os.Open(copyPath(t.Folder))
	if err != nil {
		return nil, found, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 2*events.MaxCommitBytes)
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &found, jsonv1.DefaultOptionsV1()) != nil {
		return nil, found, fmt.Errorf("%s is damaged; restore a backup", file.Name())
	}
	log, err = journal.Replace(ctx, t.JetStream, found.Config)
	if err != nil {
		return nil, found, err
	}
	verifier := events.NewVerifier()
	lastPositions := map[string]uint64{} // by subject
	for lines.Scan() {
		commit, err := events.ParseCommit(verifier.Size()+1, lines.Bytes())
		if err != nil || verifier.Add(commit) != nil {
			break
		}
		position, err := log.Append(ctx, commit, lastPositions[commit.Subject])
		if err != nil {
			return nil, found, err
		}
		if position != commit.Position {
			return nil, found, errors.New("something else is writing to the log; stop every service first")
		}
		lastPositions[commit.Subject] = position
	}
	if verifier.Size() != found.Report.Kept {
		return nil, found, fmt.Errorf("%s is damaged after position %d; restore a backup", file.Name(), verifier.Size())
	}
	return log, found, nil
}
