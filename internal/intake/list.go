package intake

// entries is a list of all that are not over, in order of arrival.
type entries struct {
	oldest, newest *entry
	spare          []*entry
}

// add returns a zero entry at the end of the list.
func (l *entries) add() (e *entry) {
	if last := len(l.spare) - 1; last >= 0 {
		e, l.spare = l.spare[last], l.spare[:last]
	} else {
		e = &entry{}
	}
	if e.state, e.older = waiting, l.newest; l.newest != nil {
		l.newest.newer = e
	} else {
		l.oldest = e
	}
	l.newest = e
	return e
}

func (l *entries) remove(e *entry) {
	if e.older != nil {
		e.older.newer = e.newer
	} else {
		l.oldest = e.newer
	}
	if e.newer != nil {
		e.newer.older = e.older
	} else {
		l.newest = e.older
	}
	if !e.pinned && len(l.spare) < quickest {
		l.spare = append(l.spare, e)
	}
	*e = entry{state: over, job: e.job}
}

// all allows the removal of the entry that it has just yielded.
func (l *entries) all(yield func(*entry) bool) {
	for e := l.oldest; e != nil; {
		next := e.newer
		if !yield(e) {
			return
		}
		e = next
	}
}

// find returns the oldest that matches, or nil.
func (l *entries) find(matches func(*entry) bool) *entry {
	for e := range l.all {
		if matches(e) {
			return e
		}
	}
	return nil
}
