package description

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 32 << 20

// Read loads a description that [Service.JSON] wrote.
func Read(path string) (*Service, error) {
	s, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("read the description %q: %w; write one with: nijn describe ./cmd/service > service.json", path, err)
	}
	return s, nil
}

func read(path string) (*Service, error) {
	f, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	// PowerShell's > writes UTF-16 with a byte order mark.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	return Parse(text)
}

// Parse is [Read] for a document in memory.
func Parse(text []byte) (*Service, error) {
	var head struct{ Version int }
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, fmt.Errorf("it is not a description in JSON: %w", err)
	}
	if head.Version > Version {
		return nil, fmt.Errorf("it has format %d and this nijn reads format %d, so update the tool", head.Version, Version)
	}
	var s Service
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, fmt.Errorf("it is not a description: %w", err)
	}
	if s.Version < 1 || s.Name == "" {
		return nil, errors.New("it is not a description, as it lacks Version or Name")
	}
	return &s, nil
}

// JSON returns the document, indented so that it compares well in version control.
func (s *Service) JSON() ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	err := e.Encode(s)
	return out.Bytes(), err
}
