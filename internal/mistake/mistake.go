// Package mistake gathers what is wrong with a service at start, so that one
// run reports all of it, each item with its place, cause and fix.
package mistake

import (
	"fmt"
	"slices"
	"strings"
)

// Mistake is one thing to mend.
type Mistake struct {
	Where string // such as "billing.Invoices, listener.Queue" or "NIJN_PORT"
	Cause string
	Have  string // what is written now; optional, and never a secret
	Fix   string
}

func (m Mistake) String() string {
	text := m.Where + ": " + m.Cause
	if m.Have != "" {
		text += "\n    have: " + m.Have
	}
	return text + "\n    fix:  " + m.Fix
}

// List is an error that holds several mistakes.
type List []Mistake

// Add appends the mistakes that the list does not hold yet.
func (l *List) Add(found ...Mistake) {
	for _, m := range found {
		if !slices.Contains(*l, m) {
			*l = append(*l, m)
		}
	}
}

// Err returns the list as an error, or nil if it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

func (l List) Error() string {
	var b strings.Builder
	if len(l) == 1 {
		b.WriteString("nijn: 1 mistake:")
	} else {
		fmt.Fprintf(&b, "nijn: %d mistakes:", len(l))
	}
	for _, m := range l {
		b.WriteString("\n  " + m.String())
	}
	return b.String()
}
