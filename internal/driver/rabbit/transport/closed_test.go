package transport

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestARequestThatRacesTheBrokersCloseKeepsTheConnection(t *testing.T) {
	b, err := New(Config{URLs: []string{rabbittest.URL(t)}})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	conn, err := b.Inspecting(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for round := range 30 {
		ch, err := conn.OpenChannel()
		if err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		var asking sync.WaitGroup
		_ = ch.Publish("missing", "", false, false, amqp.Publishing{})
		for range 4 {
			asking.Go(func() {
				for ch.ExchangeDeclarePassive("amq.topic", "topic", true, false, false, true, nil) == nil {
					_ = conn.admit(t.Context())
				}
			})
		}
		asking.Wait()
		if reason := ch.Reason(); reason.Code != amqp.NotFound {
			t.Fatalf("round %d: the channel was closed with %v", round, reason)
		}
	}
}

func frameOf(kind byte, channel uint16, payload ...byte) []byte {
	prefix := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{kind}, channel), uint32(len(payload)))
	return slices.Concat(prefix, payload, []byte{0xce})
}

func TestClosedChannelsDropOnlyLateFramesHoweverTheyAreCut(t *testing.T) {
	const body, heartbeat = 3, 8
	open, closeOK, rollback := []byte{0, 20, 0, 10, 0}, []byte{0, 20, 0, 41}, []byte{0, 90, 0, 30}
	var sent, want []byte
	for _, step := range []struct {
		frame  []byte
		passes bool
	}{
		{[]byte("AMQP\x00\x00\x09\x01"), true},
		{frameOf(methodFrame, 1, open...), true},
		{frameOf(body, 1, closeOK...), true},
		{frameOf(methodFrame, 1, rollback...), true},
		{frameOf(methodFrame, 1, closeOK...), true},
		{frameOf(methodFrame, 1, rollback...), false},
		{frameOf(methodFrame, 257, rollback...), true},
		{frameOf(body, 1, slices.Repeat(open, 20)...), false},
		{frameOf(methodFrame, 1, open...), true},
		{frameOf(body, 1, 'x'), true},
		{frameOf(heartbeat, 0), true},
	} {
		if sent = append(sent, step.frame...); step.passes {
			want = append(want, step.frame...)
		}
	}
	for seed := range uint64(200) {
		var got bytes.Buffer
		w, random := newClosedChannels(&got), rand.New(rand.NewPCG(seed, 0))
		for rest := sent; len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(1+int(seed)))
			if written, err := w.Write(rest[:n]); written != n || err != nil {
				t.Fatalf("seed %d: Write = %d, %v, want %d", seed, written, err, n)
			}
			rest = rest[n:]
		}
		if !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("seed %d: it wrote\n%x, want\n%x", seed, got.Bytes(), want)
		}
	}
}

func TestWhatTheBrokerSendsBehindItsCloseIsDropped(t *testing.T) {
	const body = 3
	closing, closeOK := frameOf(methodFrame, 1, 0, 20, 0, 40, 1), frameOf(methodFrame, 1, 0, 20, 0, 41)
	opened, other := frameOf(methodFrame, 1, 0, 20, 0, 11), frameOf(methodFrame, 2, 0, 60, 0, 60)
	delivery := slices.Concat(frameOf(methodFrame, 1, 0, 60, 0, 60, 7), headerFrame(bytes.Repeat([]byte(offsetEntry), 20)), frameOf(body, 1, 'x'))
	got, err := guard(slices.Concat(delivery, closing, delivery, other, closeOK, delivery, opened, delivery), frameSize)
	if want := slices.Concat(delivery, closing, other, closeOK, opened, delivery); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the client reads\n%x, %v; want\n%x", got, err, want)
	}
}
