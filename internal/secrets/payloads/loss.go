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
	// recentEntries is how many of a stream's newest entries CheckComplete reads.
	recentEntries = 1000
	// maxListedDeletions keeps a stream's state within a server's default max_payload.
	maxListedDeletions = 50_000
	// expiryMargin allows for the time between an entry's arrival at NATS and its mark.
	expiryMargin = time.Minute
	// repairedMetadata is the key, in a stream's metadata, of the position up to which a recovery has recorded its
	// losses.
	repairedMetadata = "remit.mended"
)

// Loss is the error for a vault whose stream has lost entries.
type Loss struct {
	Stream, Cause string
}

func (l *Loss) Error() string { return "the stream " + l.Stream + " has lost entries: " + l.Cause }

// Vaults returns the store's vault of entries and its vault of sealing keys.
func (s *Store) Vaults() []*Vault { return []*Vault{s.entries, s.keys} }

// Name returns the name of the vault's stream.
func (v *Vault) Name() string { return v.stream.CachedInfo().Config.Name }

// UseWatermarks makes the vault record how far its stream has reached. Call it before the first Put. Set singleProcess
// if no other process deletes entries: then a missing newest entry must have been lost.
func (v *Vault) UseWatermarks(marks *watermark.File, singleProcess bool) {
	v.marks, v.singleProcess = marks, singleProcess
}

func (v *Vault) mark(position uint64, lifetime time.Duration) error {
	mark := watermark.Mark{Position: position}
	if v.singleProcess && lifetime == 0 {
		mark.Until = math.MaxInt64
	} else if v.singleProcess {
		mark.Until = time.Now().Add(lifetime - expiryMargin).Unix()
	}
	return v.marks.Raise(v.Name(), mark)
}

// CheckComplete returns a *Loss if the stream ends before its watermark, or has dropped entries that it had
// acknowledged. NATS may report dropped entries only once, so the loss is recorded in the watermark file until a
// recovery clears it.
func (v *Vault) CheckComplete(ctx context.Context) error {
	noted := v.Name() + " damaged"
	err := watermark.Confirm[*Loss](ctx, v.stream.CachedInfo().Config.Replicas, func() error { return v.checkComplete(ctx) })
	if _, lost := errors.AsType[*Loss](err); lost {
		return errors.Join(err, v.marks.Raise(noted, watermark.Mark{Position: 1}), v.marks.Sync())
	}
	if err == nil && v.marks.Get(noted).Position > 0 {
		return &Loss{v.Name(), "an earlier start found it damaged"}
	}
	return err
}

// checkComplete reads the newest entries first, since NATS finds damage in a file only when it reads the file.
func (v *Vault) checkComplete(ctx context.Context) error {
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
		// If NATS remembers where the stream ended, it reports a lost entry as deleted. Only the watermark shows the
		// difference.
		if after.holds(position) || (position == mark.Position && time.Now().Unix() < mark.Until) {
			return &Loss{v.Name(), fmt.Sprintf("the one at position %d cannot be read", position)}
		}
	}
	return v.marks.Raise(v.Name(), watermark.Mark{Position: after.LastSeq})
}

// readRecent reads the newest entries and the one at the watermark, and returns the positions that NATS does not find.
// NATS gives the same answer for a deleted entry and a damaged one.
func (v *Vault) readRecent(ctx context.Context, state streamState, mark watermark.Mark) (unread []uint64, err error) {
	repaired, _ := strconv.ParseUint(v.stream.CachedInfo().Config.Metadata[repairedMetadata], 10, 64) // 0 if there is none
	for position := max(repaired, state.LastSeq-min(state.LastSeq, recentEntries)) + 1; position <= state.LastSeq; position++ {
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

// streamState is a stream's state, including the lost messages, which nats.go leaves out.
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

// holds reports whether the stream is known to list an entry as present.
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

// Repair lets a stream that has lost entries be used again. In a stream of keys it skips the lost positions, so that an
// old reference cannot find a new key. The stream of entries needs no such step, because fetch checks each entry's id.
func (v *Vault) Repair(ctx context.Context) error {
	state, err := v.state(ctx)
	reached := v.marks.Get(v.Name()).Position
	last := state.LastSeq
	for err == nil && last < reached && v.Name() != Stream {
		var ack *jetstream.PubAck
		ack, err = v.js.PublishMsg(ctx, &nats.Msg{Subject: v.subject, Header: nats.Header{labelHeader: {"{}"}}})
		if err == nil {
			last = ack.Sequence
			err = v.remove(ctx, last, false)
		}
	}
	if err != nil {
		return err
	}
	config := v.stream.CachedInfo().Config
	config.Metadata = map[string]string{repairedMetadata: strconv.FormatUint(last, 10)}
	_, err = v.js.UpdateStream(ctx, config)
	return err
}
