package ledger

// idleRuns is a doubly linked list of the open runs, ordered by the time of their last call. The links are in the runs
// themselves, so moving a run allocates nothing.
type idleRuns struct{ oldest, newest *run }

// touch moves a run to the newest end of the list, and adds it if it is not in the list.
func (l *idleRuns) touch(r *run) {
	l.remove(r)
	r.prev = l.newest
	if l.newest == nil {
		l.oldest = r
	} else {
		l.newest.next = r
	}
	l.newest = r
}

// remove unlinks a run. It does nothing if the run is not in the list.
func (l *idleRuns) remove(r *run) {
	if r.prev != nil {
		r.prev.next = r.next
	} else if l.oldest == r {
		l.oldest = r.next
	}
	if r.next != nil {
		r.next.prev = r.prev
	} else if l.newest == r {
		l.newest = r.prev
	}
	r.prev, r.next = nil, nil
}
