// Package pattern matches the regular expressions of JSON Schema, which are ECMA-262's.
//
// A pattern that Go's regexp can compile runs there, in linear time. Any other, such as one with a lookahead or a
// backreference, runs on a backtracking engine, within limits.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// MaxBacktrackingTime bounds the time that backtracking takes in one Run. The engine cannot count its steps.
	MaxBacktrackingTime = 100 * time.Millisecond
	// MaxBacktrackingStack bounds the memory of one match, in machine words.
	MaxBacktrackingStack = 1 << 20
	// MaxBacktrackingLength bounds the bytes of a pattern that needs backtracking.
	MaxBacktrackingLength = 16 << 10
)

// ErrTooCostly means that a match was given up, so that it is not known whether the text matches.
var ErrTooCostly = errors.New("matching takes too much work")

func init() { regexp2.SetTimeoutCheckPeriod(MaxBacktrackingTime / 10) }

// Pattern is a compiled pattern. It may be matched only inside a Run of its Set.
type Pattern interface {
	fmt.Stringer
	MatchString(text string) bool
}

// Set is the patterns of one schema, which share their limits. The zero value is ready, and is safe for concurrent use.
type Set struct {
	backtracks atomic.Bool

	// mu is held for a whole Run, if any pattern backtracks.
	mu     sync.Mutex
	spent  time.Duration
	gaveUp bool
}

// Compile adds a pattern to the set.
func (s *Set) Compile(source string) (Pattern, error) {
	if linear, err := regexp.Compile(source); err == nil {
		return linear, nil
	}
	if len(source) > MaxBacktrackingLength {
		return nil, fmt.Errorf("it is not in RE2's syntax, and is longer than %d KiB", MaxBacktrackingLength>>10)
	}
	stack := regexp2.OptionMaxBacktrackingStackSize(MaxBacktrackingStack)
	engine, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode, stack)
	if err != nil {
		// Servers also publish \_ and Python's (?P<name>). ECMAScript without Unicode would take \p{L} for plain letters.
		engine, err = regexp2.Compile(source, regexp2.RE2, stack)
	}
	if err != nil {
		return nil, err
	}
	s.backtracks.Store(true)
	return &backtracking{s, engine}, nil
}

// Run calls work, which matches the set's patterns. After ErrTooCostly, whatever work has found must not be used.
func (s *Set) Run(work func()) error {
	if !s.backtracks.Load() {
		work()
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spent, s.gaveUp = 0, false
	work()
	if s.gaveUp {
		return ErrTooCostly
	}
	return nil
}

type backtracking struct {
	set    *Set
	engine *regexp2.Regexp
}

func (b *backtracking) String() string { return b.engine.String() }

func (b *backtracking) MatchString(text string) bool {
	if b.set.gaveUp || b.set.spent >= MaxBacktrackingTime {
		b.set.gaveUp = true
		return false
	}
	b.engine.MatchTimeout = MaxBacktrackingTime - b.set.spent
	started := time.Now()
	matches, err := b.engine.MatchString(text)
	b.set.spent += time.Since(started)
	b.set.gaveUp = err != nil
	return matches
}
