package ledger

// idleRuns links the open runs in the order of their last calls.
type idleRuns struct{ longest, latest *run }

// touch puts a run last, whether or not it is in the list.
func (l *idleRuns) touch(r *run) {
	l.remove(r)
	if r.before = l.latest; l.latest == nil {
		l.longest = r
	} else {
		l.latest.after = r
	}
	l.latest = r
}

func (l *idleRuns) remove(r *run) {
	if r.before != nil {
		r.before.after = r.after
	} else if l.longest == r {
		l.longest = r.after
	}
	if r.after != nil {
		r.after.before = r.before
	} else if l.latest == r {
		l.latest = r.before
	}
	r.before, r.after = nil, nil
}
