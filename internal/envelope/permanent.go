package envelope

// Permanent is exceptions.Permanent.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanent{err}
}

type permanent struct{ err error }

func (p *permanent) Error() string { return p.err.Error() }
func (p *permanent) Unwrap() error { return p.err }

// IsPermanent is exceptions.IsPermanent.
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
