package payload

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/nijn/nijn/bus"
)

const noLimit = 1 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// written returns an event as the SDK writes it, with prefix before the names of its headers.
func written(t *testing.T, e event.Event, mode binding.Encoding, prefix string) *bus.Message {
	request := &http.Request{Header: http.Header{}, Body: http.NoBody}
	ctx := binding.WithForceBinary(t.Context())
	if mode == binding.EncodingStructured {
		ctx = binding.WithForceStructured(t.Context())
	}
	must(t, cehttp.WriteRequest(ctx, binding.ToMessage(&e), request))
	body, err := io.ReadAll(request.Body)
	must(t, err)
	m := &bus.Message{ContentType: request.Header.Get("Content-Type"), Headers: bus.Headers{}, Body: body}
	for name := range request.Header {
		if attribute, ok := strings.CutPrefix(name, "Ce-"); ok {
			m.Headers[prefix+strings.ToLower(attribute)] = request.Header.Get(name)
		}
	}
	return m
}

func TestWhatTheCloudEventsSDKWrites(t *testing.T) {
	want := Label{Names: []string{"com.shop.sale"}, ID: "e1", Source: "/tills/1", Time: time.Date(2026, 3, 1, 9, 30, 0, 123, time.UTC)}
	for _, version := range []string{event.CloudEventsVersionV1, event.CloudEventsVersionV03} {
		for _, tc := range []struct {
			contentType string
			data        any
			want        string
		}{
			{event.ApplicationJSON, map[string]int{"id": 7}, `{"id":7}`},
			{event.ApplicationJSON, []byte(`{"id":7}`), `{"id":7}`},
			{event.ApplicationJSON, "text", `"text"`},
			{event.TextJSON, json.RawMessage(`[7]`), `[7]`},
			{"", map[string]int{"id": 7}, `{"id":7}`},
			{event.TextPlain, `{"id":7}`, `{"id":7}`},
			{"application/json; charset=iso-8859-1", []byte("\"\xe9\""), `"é"`},
			{"application/protobuf", []byte{8, 255, 1}, "\x08\xff\x01"},
			{"", nil, ""},
		} {
			e := event.New(version)
			e.SetID(want.ID)
			e.SetSource(want.Source)
			e.SetType(want.Names[0])
			e.SetTime(want.Time)
			e.SetExtension("till", 1)
			if _, isBytes := tc.data.([]byte); isBytes && version == event.CloudEventsVersionV03 {
				continue // that version has no data_base64
			} else if tc.data != nil {
				must(t, e.SetData(tc.contentType, tc.data))
			}
			messages := []*bus.Message{written(t, e, binding.EncodingStructured, "")}
			for _, prefix := range []string{"cloudEvents_", "cloudEvents:", "ce-", "Ce-", "ce_"} {
				messages = append(messages, written(t, e, binding.EncodingBinary, prefix))
			}
			for _, m := range messages {
				if p, err := Open(m, noLimit); err != nil || string(p.Data) != tc.want || p.Absent != (tc.data == nil) {
					t.Errorf("%v %s holds %+v, %v, want %s", m.Headers, m.Body, p, err, tc.want)
				}
				if got, err := LabelOf(m, noLimit); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%v %s has the label %+v, %v, want %+v", m.Headers, m.Body, got, err, want)
				}
			}
		}
	}
}

func TestAttributesInOtherHeaderTypes(t *testing.T) {
	at := time.Unix(1e9, 0)
	m := &bus.Message{Headers: bus.Headers{
		"cloudEvents:specversion": []byte("1.0"), "cloudEvents:type": []byte("t"), "cloudEvents:time": at, "cloudEvents:datacontenttype": "application/protobuf",
	}}
	if l, _ := LabelOf(m, noLimit); !reflect.DeepEqual(l, Label{Names: []string{"t"}, Time: at}) {
		t.Errorf("the label is %+v", l)
	}
	if p, _ := Open(m, noLimit); !p.Type.IsProtobuf() || p.Absent {
		t.Errorf("the payload is %+v, want empty protobuf", p)
	}
}
