package tags

import (
	"strings"
	"testing"
	"time"
)

func TestRetention(t *testing.T) {
	for text, want := range map[string]Retention{
		"30d,20GiB":      {30 * day, 20 << 30},
		"1.5 gib , 30 D": {30 * day, 3 << 29},
		"1h30m":          {90 * time.Minute, 10 << 30},
		"500MB":          {7 * day, 500_000_000},
	} {
		if got, report := ParseMap[Settings]("here", map[string]string{"retention": text}); got.Retention != want || report.Mistakes != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got.Retention, report.Mistakes.Err(), want)
		}
	}
	for text, want := range map[string]string{
		"30": "neither", "1,5GiB": "neither", "forever": "neither", "-1d": "neither", "20G": "neither", "6M": "months",
		"0d": "range", "9999999999999d": "range", "0B": "range", "9EiB": "range", "1500ms": "whole", "-1GiB": "cannot be read",
		"1d,2d": "two ages", "1GiB,2GiB": "two sizes", "1d,": "empty item",
	} {
		got, report := ParseMap[Settings]("here", map[string]string{"retention": text})
		if got.Retention != (Retention{}) || len(report.Mistakes) != 1 || !strings.Contains(report.Mistakes[0].Cause, want) {
			t.Errorf("%q gives %v, %v; want one mistake with %q", text, got.Retention, report.Mistakes.Err(), want)
		}
	}
}

func FuzzRetention(f *testing.F) {
	f.Add("30d,20GiB")
	f.Add("90m, 1.5 MB")
	f.Fuzz(func(t *testing.T, text string) {
		var r, again Retention
		if r.set(text) != nil {
			return
		}
		// Sizes are read through a float64, which is exact up to here.
		exact := r.MaxBytes < 1<<53
		if r.MaxAge <= 0 || r.MaxBytes <= 0 || exact && (again.set(r.String()) != nil || again != r) {
			t.Errorf("%q gives %v, which reads back as %v", text, r, again)
		}
	})
}
