package x402

import (
	"errors"
	"testing"
)

var errTooLong = &rangeError{errors.New("too long")}

func TestEveryBlockIsReadOnceWhateverRangeANodeAllows(t *testing.T) {
	const last = 50_000
	var blocks blockRange // it is shared, so it has to shrink and to grow again
	for _, allowed := range []int64{100_000, 500, 10, 1, 2000} {
		next, requests := int64(1), int64(0)
		err := blocks.walk(1, last, func(first, last int64) error {
			requests++
			if last-first >= allowed {
				return errTooLong
			}
			if first != next {
				t.Fatalf("with %d allowed, block %d follows %d", allowed, first, next-1)
			}
			next = last + 1
			return nil
		})
		if enough := 3*last/min(allowed, maxBlocks) + 12*growAfter; err != nil || next != last+1 || requests > enough {
			t.Errorf("with %d allowed, %d requests read up to %d: %v", allowed, requests, next-1, err)
		}
	}
}

func TestAnOutageLeavesTheRangeAsItWas(t *testing.T) {
	for failure, want := range map[error]int{errTooLong: 9, errors.New("rate limit"): 1} {
		blocks, requests := blockRange{learned: 256}, 0
		err := blocks.walk(1, 1000, func(_, _ int64) error {
			requests++
			return failure
		})
		if !errors.Is(err, failure) || requests != want || blocks.length() != 256 {
			t.Errorf("%v: got %v after %d requests, and a range of %d", failure, err, requests, blocks.length())
		}
	}
}
