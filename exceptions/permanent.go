package exceptions

// Permanent marks err as a failure that a retry cannot mend, so the event or
// task is parked at once. The mark changes neither the text nor what errors.Is
// and errors.As find, and it does not cross to a caller. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanent{err}
}

type permanent struct{ err error }

func (p *permanent) Error() string { return p.err.Error() }
func (p *permanent) Unwrap() error { return p.err }

// IsPermanent reports whether err is, or wraps, an error from [Permanent]. An
// error with several causes is permanent only if each is, since a retry may
// still mend the others.
func IsPermanent(err error) bool {
	steps := maxSteps
	return isPermanent(err, &steps)
}

func isPermanent(err error, steps *int) bool {
	if _, ok := err.(*permanent); ok { //nolint:errorlint // this link of the chain only
		return true
	}
	if *steps--; *steps < 0 {
		return false
	}
	causes := causesOf(err)
	for _, cause := range causes {
		if !isPermanent(cause, steps) {
			return false
		}
	}
	return len(causes) > 0
}
