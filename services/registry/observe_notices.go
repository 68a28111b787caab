package registry

import (
	"slices"
	"time"

	"github.com/remit-gateway/remit/api"
	"github.com/remit-gateway/remit/events"
)

// warningLead is how long before its end an entry under observe is warned of, if it lasts at least twice as long.
const warningLead = 24 * time.Hour

// noticeKind says which event a notice stands for.
type noticeKind uint8

const (
	endsSoon noticeKind = iota
	endedOnTime
	endedEarly
)

// notice is an observe.ending or observe.ended event that is not yet in the log.
type notice struct {
	kind  noticeKind
	dueAt time.Time
	entry api.Observe
	// by is set for endedEarly.
	by events.Actor
}

// notices is in the order in which they fall due. A notice is added when its policy is folded, and removed when its
// event is, so a restart or a takeover neither skips nor repeats one.
type notices []notice

// schedule replaces the notices of the entries that a policy has changed.
func (n *notices) schedule(changes []api.ObserveChange, by events.Actor, at time.Time) {
	isChanged := map[string]bool{}
	for _, change := range changes {
		isChanged[nameOf(change.Observe)] = true
	}
	list := slices.DeleteFunc(*n, func(old notice) bool {
		hasHappened := old.kind == endedEarly || (old.kind == endedOnTime && !old.dueAt.After(at))
		return isChanged[nameOf(old.entry)] && !hasHappened
	})
	for _, change := range changes {
		if change.Action == api.ObserveEnded {
			list = append(list, notice{kind: endedEarly, dueAt: at, entry: change.Observe, by: by})
			continue
		}
		lead := min(warningLead, change.Until.Sub(at)/2)
		list = append(list,
			notice{kind: endsSoon, dueAt: change.Until.Add(-lead), entry: change.Observe},
			notice{kind: endedOnTime, dueAt: change.Until, entry: change.Observe})
	}
	slices.SortStableFunc(list, func(a, b notice) int { return a.dueAt.Compare(b.dueAt) })
	*n = list
}

// due returns the event of the first notice that is due, or nil. If Remit was stopped from before an entry's warning
// until after its end, there is only the event that it has ended.
func (n *notices) due(now time.Time) events.Data {
	if len(*n) == 0 || (*n)[0].dueAt.After(now) {
		return nil
	}
	first := (*n)[0]
	if first.kind == endsSoon && first.entry.Until.After(now) {
		return &events.ObserveEnding{Observe: first.entry}
	}
	return &events.ObserveEnded{Observe: first.entry, Early: first.kind == endedEarly, By: first.by}
}

// remove drops an entry's notices of the given kinds.
func (n *notices) remove(entry api.Observe, kinds ...noticeKind) {
	*n = slices.DeleteFunc(*n, func(old notice) bool {
		return old.entry.Tenant == entry.Tenant && old.entry.Role == entry.Role && old.entry.Until.Equal(entry.Until) &&
			slices.Contains(kinds, old.kind)
	})
}
