// Package pattern is the regular expression engine with which package policy validates a tool's input_schema. JSON
// Schema's patterns have the syntax of ECMA-262, which Go's regexp covers only in part.
//
// A pattern that Go's regexp can compile runs there, in linear time. Any other, such as one with a lookahead or a
// backreference, runs on a backtracking engine, with limits on time and memory.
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
	// MaxBacktrackingTime limits the total time of backtracking in one Run. The limit is on time because the engine
	// cannot count its steps.
	MaxBacktrackingTime = 100 * time.Millisecond
	// MaxBacktrackingStack limits the memory of one match, in machine words.
	MaxBacktrackingStack = 1 << 20
	// MaxBacktrackingLength limits the length of a pattern that needs backtracking, in bytes.
	MaxBacktrackingLength = 16 << 10
)

// ErrTooCostly means that a match reached a limit, so it is not known whether the text matches.
var ErrTooCostly = errors.New("matching takes too much work")

// The engine checks its timeouts against a coarse clock of its own, which must tick much faster than the limit.
func init() { regexp2.SetTimeoutCheckPeriod(MaxBacktrackingTime / 10) }

// Pattern is a compiled pattern. It may be matched only inside a Run of its Set.
type Pattern interface {
	fmt.Stringer
	MatchString(text string) bool
}

// Set holds the patterns of one schema, which share one time limit. The zero value is ready to use, and is safe for
// concurrent use.
type Set struct {
	// backtracks says that at least one pattern needs the backtracking engine.
	backtracks atomic.Bool

	// mu guards spent and gaveUp. It is held for a whole Run, but only if some pattern backtracks.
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
		// MCP servers also publish patterns with \_ and Python's (?P<name>), which the RE2 mode accepts. ECMAScript
		// without Unicode is not an alternative, because it would read \p{L} as literal characters.
		engine, err = regexp2.Compile(source, regexp2.RE2, stack)
	}
	if err != nil {
		return nil, err
	}
	s.backtracks.Store(true)
	return &backtracking{s, engine}, nil
}

// Run calls work, which may match the set's patterns. If a match reaches a limit, it and all later backtracking matches
// report false and Run returns ErrTooCostly. The caller must then discard the result of work.
func (s *Set) Run(work func()) error {
	if !s.backtracks.Load() {
		work()
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spent = 0
	s.gaveUp = false
	work()
	if s.gaveUp {
		return ErrTooCostly
	}
	return nil
}

// backtracking is a Pattern that charges the time of each match to its Set.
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
