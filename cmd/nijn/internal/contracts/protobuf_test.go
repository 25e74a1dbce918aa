package contracts

import (
	"encoding/json"
	"strings"
	"testing"

	_ "github.com/nijn/nijn/bus/protobuf"
	"github.com/nijn/nijn/internal/dev/shoppb"
	"github.com/nijn/nijn/internal/model/description"
	"github.com/nijn/nijn/publisher"
)

type inProtobuf[M any] struct {
	publisher.DomainEvent `topic:"order.placed" name:"Placed" codec:"protobuf"`
	Body                  M
}

type inJSON struct {
	publisher.DomainEvent `topic:"order.placed" name:"Placed"`
	ID                    int64 `json:"orderId"`
}

type (
	order        = inProtobuf[*shoppb.Order]
	changedOrder = inProtobuf[*shoppb.ChangedOrder]
)

// stored takes a description through its file.
func stored(t *testing.T, s service) service {
	text, err := s.JSON()
	if err == nil {
		s, err = description.Parse(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCheckProtobuf(t *testing.T) {
	for _, tc := range []pairCase{
		{"agreed", of[sends[order]](t), of[hears[order]](t), nil},
		{"JSON to protobuf", of[sends[inJSON]](t), of[hears[order]](t), nil},
		{"protobuf to JSON", of[sends[order]](t), of[hears[inJSON]](t), []string{"writes application/x-protobuf, and"}},
		{"changed", of[sends[order]](t), of[hears[changedOrder]](t), []string{"reads int32", "writes number 4"}},
	} {
		t.Run(tc.name, func(t *testing.T) { expect(t, check([]service{stored(t, tc.a), stored(t, tc.b)}), tc.want) })
	}
}

func TestAChangeOfCodec(t *testing.T) {
	for _, tc := range []pairCase{
		{"a handler takes it up", of[hears[inJSON]](t), of[hears[order]](t), nil},
		{"a handler drops it", of[hears[order]](t), of[hears[inJSON]](t), []string{"was read as application/x-protobuf"}},
		{"a sender takes it up", of[sends[inJSON]](t), of[sends[order]](t), []string{"was sent as application/json"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var found findings
			found.breaking(tc.a, tc.b)
			expect(t, found, tc.want)
		})
	}
}

func TestAsyncAPINamesProtobuf(t *testing.T) {
	text, _ := json.Marshal(asyncAPI(of[sends[order]](t), "1"))
	for _, want := range []string{`"contentType":"application/x-protobuf"`, `"orderId":{"number":1,"type":"int64"}`, `/payload/definitions/nijn.shop.Voucher"`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s is not in %s", want, text)
		}
	}
}
