package hosttest

import (
	"compress/gzip"
	"strings"
)

// Zipped returns text in gzip.
func Zipped(text string) string {
	var out strings.Builder
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // none of these can fail
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}
