package payload

import (
	"mime"
	"strings"
)

// MediaType is a content type in lower case, without its parameters. It is empty if none was declared.
type MediaType string

// ParseContentType also returns the charset, if there is one.
func ParseContentType(contentType string) (t MediaType, charset string) {
	name, _, hasParameters := strings.Cut(contentType, ";")
	if hasParameters {
		_, parameters, _ := mime.ParseMediaType(contentType) // malformed ones declare nothing
		charset = parameters["charset"]
	}
	return MediaType(strings.ToLower(strings.TrimSpace(name))), charset
}

// IsJSON reports whether t says that its data is JSON.
func (t MediaType) IsJSON() bool {
	return strings.HasSuffix(string(t), "/json") || strings.HasSuffix(string(t), "+json")
}

// IsProtobuf reports whether t is one of the names in use for protobuf's binary form.
func (t MediaType) IsProtobuf() bool {
	switch t {
	case "application/protobuf", "application/x-protobuf", "application/vnd.google.protobuf", "application/x-google-protobuf":
		return true
	}
	return false
}
