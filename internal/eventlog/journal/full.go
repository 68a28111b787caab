package journal

import (
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit-gateway/remit/api"
)

const (
	// fullMemory is how long a refusal for want of room counts. A writer with a commit to store tries again sooner.
	fullMemory = time.Second

	codeNoResources     jetstream.ErrorCode = 10023
	codeAccountExceeded jetstream.ErrorCode = 10002
	codeStoreFailed     jetstream.ErrorCode = 10077
)

// ErrFull means that nothing can be appended until there is room.
var ErrFull = api.CodeUnavailable.Problemf("the log's disk is full, so nothing can be decided; Remit goes on by itself once there is room")

// Full reports whether an append would get ErrFull, as far as is known.
func (j *Journal) Full() bool {
	until := j.fullUntil.Load()
	return j.lacksRoom() || (until != 0 && time.Now().UnixMilli() < until)
}

func (j *Journal) lacksRoom() bool { return j.Room != nil && j.Room() != nil }

// noteFull reports whether a server has refused for want of room, on its disk or within its limits.
func (j *Journal) noteFull(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	full := refused && (refusal.ErrorCode == codeNoResources || refusal.ErrorCode == codeAccountExceeded ||
		(refusal.ErrorCode == codeStoreFailed && (strings.Contains(refusal.Description, "no space") || strings.Contains(refusal.Description, "maximum"))))
	if full {
		j.fullUntil.Store(time.Now().Add(fullMemory).UnixMilli())
	} else if err == nil {
		j.fullUntil.Store(0)
	}
	return full
}
