package rabbitmq_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// BenchmarkReplay reads one stream by hand and through the driver. Run it with -benchtime 1000000x.
func BenchmarkReplay(b *testing.B) {
	r := newStreamRig(b, bus.Retention{})
	r.ctx = b.Context()
	fill := func(b *testing.B) {
		for r.written < b.N {
			r.write(min(5000, b.N-r.written))
		}
		b.ResetTimer()
	}
	b.Run("amqp091", func(b *testing.B) {
		fill(b)
		ch := r.channel()
		defer ch.Close()
		must(b, ch.Qos(2048, 0, false))
		deliveries, err := ch.Consume("P.log", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
		must(b, err)
		for i := range b.N {
			if d := <-deliveries; i%512 == 511 {
				must(b, d.Ack(true))
			}
		}
	})
	b.Run("driver", func(b *testing.B) {
		fill(b)
		r.sub.From = time.Unix(1, 0)
		c, err := r.writer.Consume(b.Context(), r.sub)
		must(b, err)
		for range b.N {
			(<-c.Deliveries()).Ack()
		}
		b.StopTimer()
		must(b, c.Close(b.Context()))
	})
}
