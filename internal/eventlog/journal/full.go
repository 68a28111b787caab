package journal

import (
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
)

const (
	// fullFor is how long the log counts as full after NATS refuses an append for lack of space. A writer with a commit
	// to store retries sooner than that, so the condition lasts until an append succeeds.
	fullFor = time.Second

	codeNoResources     jetstream.ErrorCode = 10023
	codeAccountExceeded jetstream.ErrorCode = 10002
	codeStoreFailed     jetstream.ErrorCode = 10077
)

// ErrFull means that nothing can be appended until space is freed.
var ErrFull = api.CodeUnavailable.Problemf("the log's disk is full, so nothing can be decided; Remit goes on by itself once there is room")

// Full reports whether an append would get ErrFull, as far as is known.
func (j *Journal) Full() bool {
	until := j.fullUntil.Load()
	return j.lacksSpace() || (until != 0 && time.Now().UnixMilli() < until)
}

func (j *Journal) lacksSpace() bool { return j.CheckSpace != nil && j.CheckSpace() != nil }

// noteFull records and reports whether NATS refused an append for lack of space, on its disk or within its limits.
func (j *Journal) noteFull(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	full := refused && (refusal.ErrorCode == codeNoResources || refusal.ErrorCode == codeAccountExceeded ||
		(refusal.ErrorCode == codeStoreFailed && (strings.Contains(refusal.Description, "no space") || strings.Contains(refusal.Description, "maximum"))))
	if full {
		j.fullUntil.Store(time.Now().Add(fullFor).UnixMilli())
	} else if err == nil {
		j.fullUntil.Store(0)
	}
	return full
}
