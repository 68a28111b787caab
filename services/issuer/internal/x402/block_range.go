package x402

import (
	"cmp"
	"errors"
)

const (
	// maxBlocks is the longest range of blocks in one request for logs.
	maxBlocks = 10_000
	// growAfter is how many full ranges a node must answer in a row before a longer one is tried.
	growAfter = 32
)

// rangeError is a failed request for logs that may succeed for fewer blocks. Providers allow from ten to many thousands,
// and share no code or wording for that refusal, so every refusal but a rate limit's counts.
type rangeError struct{ error }

func (e *rangeError) Unwrap() error { return e.error }

// blockRange learns how many blocks a node allows in one request for logs. The zero value starts at maxBlocks.
type blockRange struct {
	learned int64
	// successes counts the full ranges that were answered since learned changed.
	successes int
}

func (r *blockRange) length() int64 { return cmp.Or(r.learned, maxBlocks) }

// walk calls read for consecutive ranges that cover the blocks from first to last, and stops at the first error that no
// shorter range can avoid. After a rangeError it asks again for half as many blocks.
func (r *blockRange) walk(first, last int64, read func(first, last int64) error) error {
	lastGood := *r
	for first <= last {
		count := min(r.length(), last-first+1)
		err := read(first, first+count-1)
		_, mayBeTooLong := errors.AsType[*rangeError](err)
		switch {
		case err == nil:
			first += count
			r.noteSuccess(count)
			lastGood = *r
		case !mayBeTooLong:
			return err
		case count == 1: // the length was not the cause
			*r = lastGood
			return err
		default:
			*r = blockRange{learned: count / 2}
		}
	}
	return nil
}

// noteSuccess lengthens the range now and then, since a refusal may have had a cause that has passed.
func (r *blockRange) noteSuccess(count int64) {
	if count < r.length() {
		return
	}
	r.successes++
	if r.successes == growAfter {
		*r = blockRange{learned: min(2*count, maxBlocks)}
	}
}
