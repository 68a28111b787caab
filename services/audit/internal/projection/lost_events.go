package projection

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/remit-gateway/remit/internal/eventlog/journal"
)

// maxLostEvents bounds the events that are saved before one rebuild.
const maxLostEvents = 1_000_000

// saveLostEvents writes to a file the events that ClickHouse has and the log does not, since after a restore no other copy may be left.
// It fails only if that file cannot be written. A ClickHouse that is too damaged to read must not hold up its own rebuild.
func (p *Projector) saveLostEvents(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 4*writeTimeout)
	defer cancel()
	last, inLog, err := p.lastEventUpTo(ctx, journal.Forever)
	if err != nil || inLog {
		return nil
	}
	first, err := p.firstLostPosition(ctx, last)
	path := ""
	if err == nil {
		path, err = p.saveEventsFrom(ctx, first)
	}
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		return errors.Join(err, os.RemoveAll(path))
	}
	if err != nil {
		slog.Warn("ClickHouse has events that the log does not, and not all of them could be read", "cause", err, "file", path)
		return nil
	}
	slog.Warn("ClickHouse has events that the log does not, and they have been saved", "first_position", first, "last_position", last, "file", path)
	return nil
}

// firstLostPosition searches by halves: two logs that have parted never agree again.
func (p *Projector) firstLostPosition(ctx context.Context, lost uint64) (uint64, error) {
	for shared := uint64(0); lost-shared > 1; {
		middle := shared + (lost-shared)/2
		_, inLog, err := p.lastEventUpTo(ctx, middle)
		switch {
		case err != nil:
			return 0, err
		case inLog:
			shared = middle
		default:
			lost = middle
		}
	}
	return lost, nil
}

func (p *Projector) saveEventsFrom(ctx context.Context, first uint64) (path string, err error) {
	rows, err := p.Conn.Query(ctx, `SELECT concat('{"position":', toString(position), ',"time":"', formatDateTime(time, '%Y-%m-%dT%H:%i:%S.%fZ'),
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
	lines := bufio.NewWriter(file)
	for err == nil && rows.Next() {
		var line string
		if err = rows.Scan(&line); err == nil {
			_, err = lines.WriteString(line + "\n")
		}
	}
	return file.Name(), errors.Join(err, rows.Err(), lines.Flush(), file.Sync(), file.Close())
}
