package runner

import "github.com/remit-gateway/remit/events"

// batch holds events that have been applied to the state and are waiting to be committed.
type batch struct {
	events []events.Event
	// continues[i] is true if events[i] belongs to the same decision as the event before it.
	continues []bool
}

func (b *batch) add(event events.Event, continues bool) {
	b.events = append(b.events, event)
	b.continues = append(b.continues, continues)
}

// commit builds a commit from as many complete decisions as fit, and returns the remaining events. A crash therefore
// keeps all the events of a decision or none. Only a decision that is larger than a commit is split.
func (b batch) commit(writer events.Service, prev events.Hash, readTo uint64) (*events.Commit, batch, error) {
	commit, rest, err := events.NewCommit(writer, prev, readTo, b.events)
	if err != nil || len(rest) == 0 {
		return commit, batch{}, err
	}
	taken := len(commit.Stored)
	whole := taken
	for whole > 0 && b.continues[whole] {
		whole--
	}
	if whole > 0 && whole < taken {
		taken = whole
		commit, _, err = events.NewCommit(writer, prev, readTo, b.events[:taken])
	}
	return commit, batch{b.events[taken:], b.continues[taken:]}, err
}
