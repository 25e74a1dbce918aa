package service

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Journal is one file to which the test and all instances append. So its order
// is the order in which things happened, across processes.
type Journal struct {
	file *os.File
	read int64 // how many bytes ReadNew has returned
}

// OpenJournal opens the journal in dir, or makes it.
func OpenJournal(dir string) (*Journal, error) {
	file, err := os.OpenFile(filepath.Join(dir, "journal"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &Journal{file: file}, nil
}

// Write stamps records with the time and appends them. After Close it does
// nothing. It panics on any other error, since a gap would mislead the test.
func (j *Journal) Write(records ...Record) {
	for i := range records {
		records[i].At = time.Now().UnixNano()
	}
	data, err := binary.Append(nil, binary.LittleEndian, records)
	if err == nil {
		_, err = j.file.Write(data)
	}
	if err != nil && !errors.Is(err, os.ErrClosed) {
		panic(err)
	}
}

// ReadNew returns what anyone has written since the last call.
func (j *Journal) ReadNew() ([]Record, error) {
	info, err := j.file.Stat()
	if err != nil {
		return nil, err
	}
	size := int64(binary.Size(Record{}))
	records := make([]Record, (info.Size()-j.read)/size)
	length := int64(len(records)) * size
	err = binary.Read(io.NewSectionReader(j.file, j.read, length), binary.LittleEndian, records)
	j.read += length
	return records, err
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }
