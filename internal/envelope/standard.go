package envelope

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"reflect"
	"strconv"
)

// standard holds the errors that cross without being registered. The names are
// part of the wire format.
var standard = catalog{
	standardValue("context.Canceled", context.Canceled),
	standardValue("context.DeadlineExceeded", context.DeadlineExceeded),
	standardValue("errors.ErrUnsupported", errors.ErrUnsupported),
	standardValue("fs.ErrClosed", fs.ErrClosed),
	standardValue("fs.ErrExist", fs.ErrExist),
	standardValue("fs.ErrInvalid", fs.ErrInvalid),
	standardValue("fs.ErrNotExist", fs.ErrNotExist),
	standardValue("fs.ErrPermission", fs.ErrPermission),
	standardValue("io.EOF", io.EOF),
	standardValue("io.ErrClosedPipe", io.ErrClosedPipe),
	standardValue("io.ErrShortBuffer", io.ErrShortBuffer),
	standardValue("io.ErrShortWrite", io.ErrShortWrite),
	standardValue("io.ErrUnexpectedEOF", io.ErrUnexpectedEOF),
	standardValue("net.ErrClosed", net.ErrClosed),
	standardValue("os.ErrDeadlineExceeded", os.ErrDeadlineExceeded),
	standardValue("sql.ErrConnDone", sql.ErrConnDone),
	standardValue("sql.ErrNoRows", sql.ErrNoRows),
	standardValue("sql.ErrTxDone", sql.ErrTxDone),
	standardValue("strconv.ErrRange", strconv.ErrRange),
	standardValue("strconv.ErrSyntax", strconv.ErrSyntax),
	standardValue("nijn.ErrDecode", ErrDecode),

	standardType[*fs.PathError]("fs.PathError"),
	standardType[*os.LinkError]("os.LinkError"),
	standardType[*os.SyscallError]("os.SyscallError"),
	standardType[*strconv.NumError]("strconv.NumError"),
}

func standardValue(name string, err error) *entry {
	return &entry{name: name, typ: reflect.TypeOf(err), sentinel: err, standard: true}
}

// standardType describes a pointer to a struct of strings and one error.
func standardType[T error](name string) *entry {
	return &entry{name: name, typ: reflect.TypeFor[T](), standard: true}
}

// stringFields is the data of a standard type. Its error crosses as a cause.
func stringFields(v reflect.Value) map[string]string {
	fields := map[string]string{}
	for f, value := range v.Elem().Fields() {
		if value.Kind() == reflect.String {
			fields[f.Name] = value.String()
		}
	}
	return fields
}
