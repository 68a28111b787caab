package projection

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

const (
	// maxLostEvents limits the events that are saved before one rebuild.
	maxLostEvents = 1_000_000
	// saveLostEventsTimeout limits the time spent finding and saving them.
	saveLostEventsTimeout = 2 * time.Minute
)

// saveLostEvents writes to a file the events that ClickHouse has and the log does not. After a restore from a backup,
// ClickHouse may have the only copy of them.
//
// It fails only if the file cannot be written. A ClickHouse that is too damaged to read must not block its own rebuild.
func (p *Projector) saveLostEvents(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, saveLostEventsTimeout)
	defer cancel()
	last, inLog, err := p.lastEventUpTo(ctx, journal.Forever)
	if err != nil || inLog {
		return nil
	}
	var path string
	first, err := p.firstLostPosition(ctx, last)
	if err == nil {
		path, err = p.saveEventsFrom(ctx, first)
	}
	if _, isFileError := errors.AsType[*fs.PathError](err); isFileError {
		return errors.Join(err, os.RemoveAll(path))
	}
	if err != nil {
		slog.Warn("ClickHouse has events that the log does not, and not all of them could be read", "cause", err, "file", path)
		return nil
	}
	slog.Warn("ClickHouse has events that the log does not, and they have been saved",
		"first_position", first, "last_position", last, "file", path)
	return nil
}

// firstLostPosition returns the first position at which ClickHouse differs from the log, given one at which it does.
// A binary search works because two logs that have diverged never agree again.
func (p *Projector) firstLostPosition(ctx context.Context, lost uint64) (uint64, error) {
	var shared uint64
	for lost-shared > 1 {
		middle := shared + (lost-shared)/2
		_, inLog, err := p.lastEventUpTo(ctx, middle)
		if err != nil {
			return 0, err
		}
		if inLog {
			shared = middle
		} else {
			lost = middle
		}
	}
	return lost, nil
}

// saveEventsFrom writes ClickHouse's events from a position on to a new file of JSON lines. It returns the file's path
// even if it fails after creating the file.
func (p *Projector) saveEventsFrom(ctx context.Context, first uint64) (path string, err error) {
	rows, err := p.Conn.Query(ctx, `SELECT concat(
			'{"position":', toString(position), ',"time":"', formatDateTime(time, '%Y-%m-%dT%H:%i:%S.%fZ'),
			'","type":', toJSONString(type), ',"data":', data, '}')
		FROM remit.event_rows FINAL WHERE position >= ? ORDER BY position, ordinal LIMIT ?`, first, maxLostEvents)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	if err := os.MkdirAll(p.LostEventsDir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(p.LostEventsDir, time.Now().UTC().Format("2006-01-02T150405Z")+"-*.jsonl")
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriter(file)
	err = writeLines(buffered, rows)
	return file.Name(), errors.Join(err, buffered.Flush(), file.Sync(), file.Close())
}

// writeLines writes each row, which is a single string, on a line of its own.
func writeLines(to io.Writer, rows driver.Rows) error {
	for rows.Next() {
		var line string
		if err := rows.Scan(&line); err != nil {
			return err
		}
		if _, err := io.WriteString(to, line+"\n"); err != nil {
			return err
		}
	}
	return rows.Err()
}
