package payloads

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/internal/watermark"
)

const (
	// recentEntries is how many of a stream's newest entries CheckWhole reads.
	recentEntries = 1000
	// expiryMargin allows for the time between an entry's arrival at NATS and its mark.
	expiryMargin = time.Minute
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
	err := v.checkWhole(ctx)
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
	reached := mark.Position
	before, err := v.state(ctx)
	if err != nil {
		return err
	}
	if err := v.readRecent(ctx, before.LastSeq); err != nil {
		return err
	}
	after, err := v.state(ctx)
	switch {
	case err != nil:
		return err
	case after.LastSeq < reached:
		return &Loss{v.Name(), fmt.Sprintf("it ends at position %d, and had reached %d", after.LastSeq, reached)}
	case len(after.Lost.Positions) > 0 && slices.Min(after.Lost.Positions) <= reached:
		return &Loss{v.Name(), fmt.Sprintf("NATS has dropped %d of them from a damaged file", len(after.Lost.Positions))}
	}
	// NATS remembers where a stream had ended, and takes what a file has lost up to there for deleted.
	if _, err := v.stream.GetMsg(ctx, reached); errors.Is(err, jetstream.ErrMsgNotFound) && time.Now().Unix() < mark.Until {
		return &Loss{v.Name(), fmt.Sprintf("its newest, at position %d, is gone", reached)}
	}
	return v.marks.Raise(v.Name(), watermark.Mark{Position: after.LastSeq})
}

// streamState has what nats.go leaves out of a stream's state.
type streamState struct {
	LastSeq uint64 `json:"last_seq"`
	Lost    struct {
		Positions []uint64 `json:"msgs"`
	} `json:"lost"`
}

func (v *Vault) state(ctx context.Context) (streamState, error) {
	var info struct {
		State streamState         `json:"state"`
		Error *jetstream.APIError `json:"error"`
	}
	answer, err := v.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.INFO."+v.Name(), nil)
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
	for last := state.LastSeq; err == nil && last < reached && v.Name() != Stream; {
		var ack *jetstream.PubAck
		if ack, err = v.js.PublishMsg(ctx, &nats.Msg{Subject: v.subject, Header: nats.Header{labelHeader: {"{}"}}}); err == nil {
			last, err = ack.Sequence, v.remove(ctx, ack.Sequence, false)
		}
	}
	return err
}

func (v *Vault) readRecent(ctx context.Context, last uint64) error {
	for next := last - min(last, recentEntries) + 1; next <= last; {
		entry, err := v.stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(v.subject))
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			return nil
		case refused && refusal.Code != http.StatusServiceUnavailable:
			return &Loss{v.Name(), fmt.Sprintf("the one after position %d cannot be read", next-1)}
		case err != nil:
			return err
		}
		next = entry.Sequence + 1
	}
	return nil
}
