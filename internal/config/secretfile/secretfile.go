// Package secretfile reads small text files that hold passwords and keys.
//
// Its errors show neither the content nor the path, since people paste the
// secret itself where its path belongs.
package secretfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
)

// Read returns the text of a file of at most limit bytes, without a byte order
// mark. The error's text follows on from "the file".
func Read(path string, limit int64) ([]byte, error) {
	text, err := ReadRaw(path, limit)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")):
		return nil, errors.New("is in UTF-16, not UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if len(bytes.Trim(text, "\r\n")) == 0 {
		return nil, errors.New("is empty")
	}
	return text, nil
}

// ReadRaw is [Read] for a parser that knows encodings. The file may be empty.
func ReadRaw(path string, limit int64) ([]byte, error) {
	// Opening a pipe would block until someone writes to it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("is a directory, pipe or device")
	}
	text, err := readUpTo(path, limit+1)
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot be read: %w", err)
	case int64(len(text)) > limit:
		return nil, fmt.Errorf("is larger than %s", humanize.IBytes(uint64(limit)))
	}
	return text, nil
}

func readUpTo(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, limit))
}
