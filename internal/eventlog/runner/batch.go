package runner

import "github.com/remit-gateway/remit/events"

// batch is events that wait to be committed.
type batch struct {
	events []events.Event
	// continues says of each event whether it belongs to the same decision as the one before.
	continues []bool
}

func (b *batch) add(event events.Event, continues bool) {
	b.events, b.continues = append(b.events, event), append(b.continues, continues)
}

// commit makes a commit of as many whole decisions as fit, so that a crash keeps all the events of a decision or none.
// Only a decision that is larger than a commit is split.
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
