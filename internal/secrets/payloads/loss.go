package payloads

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/eventlog/watermark"
)

const (
	// recentEntries is how many of a stream's newest entries CheckWhole reads.
	recentEntries = 1000
	// maxListedDeletions keeps a stream's state within a server's default max_payload.
	maxListedDeletions = 50_000
	// expiryMargin allows for the time between an entry's arrival at NATS and its mark.
	expiryMargin = time.Minute
	// mendedMetadata is where a stream's metadata has the position up to which its losses are on record.
	mendedMetadata = "remit.mended"
)

// Loss is what a vault's stream no longer has.
type Loss struct {
	Stream, Cause string
}

func (l *Loss) Error() string { return "the stream " + l.Stream + " has lost entries: " + l.Cause }

// Vaults returns the store's two.
func (s *Store) Vaults() []*Vault { return []*Vault{s.entries, s.keys} }

// Name is that of the vault's stream.
func (v *Vault) Name() string { return v.stream.CachedInfo().Config.Name }

// KeepMarks has the vault record how far its stream has got. It must come before the first Put.
// Alone says that no other process removes entries, so that a newest entry which is gone has been lost.
func (v *Vault) KeepMarks(marks *watermark.File, alone bool) { v.marks, v.alone = marks, alone }

func (v *Vault) mark(position uint64, lifetime time.Duration) error {
	mark := watermark.Mark{Position: position}
	if v.alone && lifetime == 0 {
		mark.Until = math.MaxInt64
	} else if v.alone {
		mark.Until = time.Now().Add(lifetime - expiryMargin).Unix()
	}
	return v.marks.Raise(v.Name(), mark)
}

// CheckWhole returns a *Loss if the stream ends before its mark, or has dropped entries that it had acknowledged.
// NATS may tell of those only once, so the loss is noted among the marks until a recovery.
func (v *Vault) CheckWhole(ctx context.Context) error {
	noted := v.Name() + " damaged"
	err := watermark.Confirm[*Loss](ctx, v.stream.CachedInfo().Config.Replicas, func() error { return v.checkWhole(ctx) })
	if _, lost := errors.AsType[*Loss](err); lost {
		return errors.Join(err, v.marks.Raise(noted, watermark.Mark{Position: 1}), v.marks.Sync())
	} else if err == nil && v.marks.Get(noted).Position > 0 {
		return &Loss{v.Name(), "an earlier start found it damaged"}
	}
	return err
}

// checkWhole reads the newest entries first, since NATS finds damage in a file only as it reads it.
func (v *Vault) checkWhole(ctx context.Context) error {
	mark := v.marks.Get(v.Name())
	before, err := v.state(ctx)
	if err != nil {
		return err
	}
	unread, err := v.readRecent(ctx, before, mark)
	if err != nil {
		return err
	}
	after, err := v.state(ctx)
	switch {
	case err != nil:
		return err
	case after.LastSeq < mark.Position:
		return &Loss{v.Name(), fmt.Sprintf("it ends at position %d, and had reached %d", after.LastSeq, mark.Position)}
	case len(after.Lost.Positions) > 0 && slices.Min(after.Lost.Positions) <= mark.Position:
		return &Loss{v.Name(), fmt.Sprintf("NATS has dropped %d of them from a damaged file", len(after.Lost.Positions))}
	}
	for _, position := range unread {
		// NATS takes what a file has lost for deleted if it remembers where the stream had ended. Only the mark shows that.
		if after.holds(position) || (position == mark.Position && time.Now().Unix() < mark.Until) {
			return &Loss{v.Name(), fmt.Sprintf("the one at position %d cannot be read", position)}
		}
	}
	return v.marks.Raise(v.Name(), watermark.Mark{Position: after.LastSeq})
}

// readRecent returns the positions of the newest entries, and of the marked one, that NATS does not give.
// It has one answer for an entry that is deleted and for one that is damaged.
func (v *Vault) readRecent(ctx context.Context, state streamState, mark watermark.Mark) (unread []uint64, err error) {
	mended, _ := strconv.ParseUint(v.stream.CachedInfo().Config.Metadata[mendedMetadata], 10, 64) // 0 if there is none
	for position := max(mended, state.LastSeq-min(state.LastSeq, recentEntries)) + 1; position <= state.LastSeq; position++ {
		if !state.holds(position) && position != mark.Position {
			continue
		}
		if _, err := v.stream.GetMsg(ctx, position); errors.Is(err, jetstream.ErrMsgNotFound) {
			unread = append(unread, position)
		} else if err != nil {
			return nil, err
		}
	}
	return unread, nil
}

// streamState has what nats.go leaves out of a stream's state.
type streamState struct {
	FirstSeq uint64 `json:"first_seq"`
	LastSeq  uint64 `json:"last_seq"`
	// Deleted is in order. It is left out if NumDeleted is above maxListedDeletions.
	Deleted    []uint64 `json:"deleted"`
	NumDeleted int      `json:"num_deleted"`
	Lost       struct {
		Positions []uint64 `json:"msgs"`
	} `json:"lost"`
}

// holds reports whether the stream is known to count an entry as its own.
func (s streamState) holds(position uint64) bool {
	_, deleted := slices.BinarySearch(s.Deleted, position)
	return position >= s.FirstSeq && !deleted && len(s.Deleted) == s.NumDeleted
}

func (v *Vault) state(ctx context.Context) (streamState, error) {
	state, err := v.askState(ctx, `{}`)
	if err == nil && state.NumDeleted > 0 && state.NumDeleted <= maxListedDeletions {
		return v.askState(ctx, `{"deleted_details":true}`)
	}
	return state, err
}

func (v *Vault) askState(ctx context.Context, request string) (streamState, error) {
	var info struct {
		State streamState         `json:"state"`
		Error *jetstream.APIError `json:"error"`
	}
	answer, err := v.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.INFO."+v.Name(), []byte(request))
	if err == nil {
		err = json.Unmarshal(answer.Data, &info)
	}
	if info.Error != nil {
		return streamState{}, info.Error
	}
	return info.State, err
}

// Mend lets a stream that has lost entries be used again. It passes over the positions that were lost, so that a reference
// to one finds nothing. An entry's label tells it from another's, but a sealing key's does not.
func (v *Vault) Mend(ctx context.Context) error {
	state, err := v.state(ctx)
	reached := v.marks.Get(v.Name()).Position
	last := state.LastSeq
	for err == nil && last < reached && v.Name() != Stream {
		var ack *jetstream.PubAck
		if ack, err = v.js.PublishMsg(ctx, &nats.Msg{Subject: v.subject, Header: nats.Header{labelHeader: {"{}"}}}); err == nil {
			last, err = ack.Sequence, v.remove(ctx, ack.Sequence, false)
		}
	}
	if err != nil {
		return err
	}
	config := v.stream.CachedInfo().Config
	config.Metadata = map[string]string{mendedMetadata: strconv.FormatUint(last, 10)}
	_, err = v.js.UpdateStream(ctx, config)
	return err
}
