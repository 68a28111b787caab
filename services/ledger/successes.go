package ledger

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// MaxSuccessesPerRun limits what a run remembers of the calls that other tools require. Each such tool takes one entry,
// and each distinct set of its compared values another. Forgetting one can only deny a call.
//
//remit:limit Calls | count | Earlier calls that one run remembers for `requires` | The oldest is forgotten, and must be made again
const MaxSuccessesPerRun = 10_000

// successKey stands for a tool, some of its arguments and their values. It is a part of a SHA-256 hash, because agents
// choose the values and snapshots store the keys.
type successKey [16]byte

// unknownMark is in the keys of what a replay does not know. In place of the digests it means that the values are
// unknown, and after them that the outcome is. No digest has this character.
const unknownMark = "?"

// successKeyOf returns the key of a call of a tool whose arguments have some digests.
func successKeyOf(tool string, arguments []string, digests ...string) successKey {
	text := append(make([]byte, 0, 256), tool...)
	for _, parts := range [...][]string{arguments, digests} {
		for _, part := range parts {
			text = append(append(text, 0), part...)
		}
	}
	sum := sha256.Sum256(text)
	return successKey(sum[:len(successKey{})])
}

// success records when a call with some key last completed with success.
type success struct {
	key successKey
	at  int64 // in Unix milliseconds
}

// successes lists a run's successes in the order in which they were reported. The nil list is empty.
type successes struct{ list []success }

// index returns the position of a key, or -1. It starts with the newest, which is usually the one that is wanted.
func (all *successes) index(key successKey) int {
	if all == nil {
		return -1
	}
	for i := len(all.list) - 1; i >= 0; i-- {
		if all.list[i].key == key {
			return i
		}
	}
	return -1
}

// latest returns the time of a key's latest success, if it has one.
func (all *successes) latest(key successKey) (at time.Time, found bool) {
	if i := all.index(key); i >= 0 {
		return time.UnixMilli(all.list[i].at), true
	}
	return at, false
}

// add makes a key the newest entry, and drops the oldest if the list is full.
func (all *successes) add(key successKey, at time.Time) {
	added := success{key, at.UnixMilli()}
	if i := all.index(key); i >= 0 {
		added.at = max(added.at, all.list[i].at)
		all.list = slices.Delete(all.list, i, i+1)
	} else if len(all.list) == MaxSuccessesPerRun {
		all.list = all.list[1:]
	}
	all.list = append(all.list, added)
}

// awaitedSuccess is what a run will remember of an allowed call, if the call succeeds.
type awaitedSuccess struct {
	keys []successKey
	// expiresAt is when the call's hold expires. A later completion counts as if it had come then, so that a late report
	// does not make an old result look fresh.
	expiresAt time.Time
}

// awaitSuccess returns what a run is to remember of the call, or nil if no tool requires it.
func (r *request) awaitSuccess(expiresAt time.Time) *awaitedSuccess {
	if r.tool == nil || len(r.tool.Remembered) == 0 {
		return nil
	}
	return &awaitedSuccess{keys: r.successKeys(), expiresAt: expiresAt}
}

// successKeys returns the keys under which a run remembers the call, with any marks after their digests. The key for
// any arguments comes last, so that it outlasts the others.
func (r *request) successKeys(marks ...string) (keys []successKey) {
	for _, arguments := range slices.Backward(r.tool.Remembered) {
		switch digests, faulty := r.digestsOf(arguments); faulty.Fault {
		case "":
			keys = append(keys, successKeyOf(r.Tool, arguments, append(digests, marks...)...))
		case events.ValueUnknown:
			keys = append(keys, successKeyOf(r.Tool, arguments, unknownMark))
		}
	}
	return keys
}

// digestsOf returns the digests of some of the call's arguments, or else the first of them that has a fault.
func (r *request) digestsOf(arguments []string) (digests []string, faulty events.Value) {
	for _, path := range arguments {
		value := r.Values.Find(path, events.AsExact)
		if value.Fault != "" {
			return nil, value
		}
		digests = append(digests, value.Digest)
	}
	return digests, faulty
}

// noteOutcome lets a call's run remember it, if it has succeeded and a tool requires it.
func (c *call) noteOutcome(outcome api.Outcome, now time.Time) {
	awaited := c.awaited
	c.awaited = nil
	if awaited == nil || outcome != api.OutcomeSuccess {
		return
	}
	if now.After(awaited.expiresAt) {
		now = awaited.expiresAt
	}
	for _, key := range awaited.keys {
		c.bookings.run.noteSuccess(key, now)
	}
}

// noteUnknownOutcome lets a run remember that a call may have succeeded. Only a replay has such calls: those that it
// allows, and that did not really run.
func (r *request) noteUnknownOutcome(current *run, now time.Time) {
	if r.tool == nil {
		return
	}
	for _, key := range r.successKeys(unknownMark) {
		current.noteSuccess(key, now)
	}
}

func (r *run) noteSuccess(key successKey, at time.Time) {
	if r.successes == nil {
		r.successes = new(successes)
	}
	r.successes.add(key, at)
}
