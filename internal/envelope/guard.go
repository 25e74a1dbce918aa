package envelope

import "slices"

// guarded runs a method of a user's error and returns fallback if it panics,
// as many do on a nil pointer. A faulty error must still get its reply.
func guarded[T any](fallback T, call func() T) (result T) {
	defer func() {
		if recover() != nil {
			result = fallback
		}
	}()
	return call()
}

func textOf(err error) string {
	return guarded("error without text (it is nil, or its Error method panicked)", func() string { return err.Error() })
}

// causesOf returns the non-nil errors directly beneath err.
func causesOf(err error) []error {
	causes := guarded(nil, func() []error {
		switch e := err.(type) { //nolint:errorlint // this link of the chain only
		case interface{ Unwrap() error }:
			return []error{e.Unwrap()}
		case interface{ Unwrap() []error }:
			return e.Unwrap()
		}
		return nil
	})
	if slices.Contains(causes, nil) {
		return slices.DeleteFunc(slices.Clone(causes), func(e error) bool { return e == nil })
	}
	return causes
}
