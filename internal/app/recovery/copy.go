package recovery

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/remit-gateway/remit/events"
	"github.com/remit-gateway/remit/internal/eventlog/durable"
	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// A stream cannot be cut short, so one with damage in its middle is made anew. Meanwhile a file holds what verifies:
// the findings on its first line, and then a commit on each.

func copyPath(folder string) string { return filepath.Join(folder, "recovering") }

func hasCopy(folder string) bool {
	_, err := os.Stat(copyPath(folder))
	return err == nil
}

// CheckFinished says if a recovery in this data folder has begun to replace the log's stream, and has not ended.
func CheckFinished(folder string) error {
	if hasCopy(folder) {
		return errors.New("a recovery has not finished: run `remit recover` again")
	}
	return nil
}

func (s Target) writeCopy(ctx context.Context, log *journal.Journal, found findings) error {
	return durable.WriteNew(copyPath(s.Folder), func(file io.Writer) error {
		lines := bufio.NewWriter(file)
		if err := json.NewEncoder(lines).Encode(found); err != nil {
			return err
		}
		for position := uint64(1); position <= found.Report.Kept; position++ {
			commit, err := log.At(ctx, position)
			if err != nil {
				return fmt.Errorf("copy the commit at position %d: %w", position, err)
			}
			fmt.Fprintf(lines, "%s\n", commit.Bytes) // Flush reports a failure
		}
		return lines.Flush()
	})
}

// restoreCopy makes the log's stream anew from the copy.
func (s Target) restoreCopy(ctx context.Context) (log *journal.Journal, found findings, err error) {
	file, err := os.Open(copyPath(s.Folder))
	if err != nil {
		return nil, found, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 2*events.MaxCommitBytes)
	if lines.Scan(); json.Unmarshal(lines.Bytes(), &found) != nil {
		return nil, found, fmt.Errorf("%s is damaged; restore a backup", file.Name())
	}
	if log, err = journal.Replace(ctx, s.JetStream, found.Config); err != nil {
		return nil, found, err
	}
	verifier, ends := events.NewVerifier(), map[string]uint64{}
	for lines.Scan() {
		commit, err := events.ParseCommit(verifier.Size()+1, lines.Bytes())
		if err != nil || verifier.Add(commit) != nil {
			break
		}
		if ends[commit.Subject], err = log.Append(ctx, commit, ends[commit.Subject]); err != nil {
			return nil, found, err
		} else if ends[commit.Subject] != commit.Position {
			return nil, found, errors.New("something else is writing to the log; stop every service first")
		}
	}
	if verifier.Size() != found.Report.Kept {
		return nil, found, fmt.Errorf("%s is damaged after position %d; restore a backup", file.Name(), verifier.Size())
	}
	return log, found, nil
}
