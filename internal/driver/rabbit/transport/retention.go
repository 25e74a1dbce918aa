package transport

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// The broker drops only whole segments, and never the last. With its default
// of 500 MB, a modest limit would never take effect.
const (
	segmentsInLimit = 16
	minSegment      = 4 << 10
	maxSegment      = 32 << 20
)

func addRetention(args amqp.Table, r bus.Retention) {
	segment := int64(maxSegment)
	if r.MaxBytes > 0 {
		args["x-max-length-bytes"] = r.MaxBytes
		segment = min(max(r.MaxBytes/segmentsInLimit, minSegment), maxSegment)
	}
	if r.MaxAge > 0 {
		args["x-max-age"] = fmt.Sprintf("%ds", int64(max(r.MaxAge/time.Second, 1)))
	}
	args["x-stream-max-segment-size-bytes"] = segment
}
