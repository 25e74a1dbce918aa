package main

import "time"

const (
	kib      = 1 << 10
	mib      = 1 << 20
	slowWait = 5 * time.Millisecond
)

var plain = only[plainListener]

var paths = []path{
	{name: "plain", messages: 500, run: events{listeners: plain, event: placed, publishers: manyCallers}.run},
	{name: "plain-send", messages: 500, run: commands{callers: manyCallers}.run},
	{name: "16kib", messages: 150, run: events{listeners: plain, event: padded(16 * kib), publishers: 16}.run},
	{name: "16kib-send", messages: 150, run: commands{callers: 16, padding: 16 * kib}.run},
	{name: "1mib", messages: 5, run: events{listeners: plain, event: padded(mib), publishers: 4}.run},
	{name: "1mib-send", messages: 5, run: commands{callers: 4, padding: mib}.run},
	{name: "1mib-backlog", messages: 30, run: events{listeners: plain, event: padded(mib), publishers: 4, wait: slowWait}.run},
	{name: "nesting", messages: 1000, size: 20, run: events{listeners: only[nestedListener], event: nested, publishers: manyCallers}.run},
	{name: "patterns", messages: 2000, size: 20, run: events{listeners: patterns, event: placed}.run},
	{name: "per-message", messages: 500, run: events{listeners: only[perMessage], event: placed}.run},
	{name: "chain-steps", messages: 2000, size: 2, run: events{listeners: chain, event: placed}.run},
	{name: "error-replies", messages: 500, run: commands{callers: manyCallers, refused: true}.run},
	{name: "retry-storm", messages: 300, run: events{listeners: only[flaky], event: placed, fromStart: true}.run},
	{name: "redis-replies", messages: 500, run: commands{profile: redisReplies, callers: manyCallers}.run},
	{name: "prefix", messages: 500, run: events{profile: prefixed, listeners: plain, event: placed, publishers: manyCallers}.run},
	{name: "prefix-send", messages: 500, run: commands{profile: prefixed, callers: manyCallers}.run},
	{name: "minor-nijn", messages: 500, run: events{profile: minorNijn, listeners: plain, event: placed, publishers: manyCallers}.run},
	{name: "minor-nijn-send", messages: 500, run: commands{profile: minorNijn, callers: manyCallers}.run},
	{name: "stream-replay", messages: 2000, run: events{profile: fromNow, listeners: only[streamReader], event: placed}.run},
	{name: "5ms-network", messages: 400, run: events{profile: distant, listeners: plain, event: placed, publishers: manyCallers}.run},
	{name: "5ms-network-send", messages: 300, run: commands{profile: distant, callers: manyCallers}.run},
	{name: "testbus-hosts", messages: 100, run: testbusHosts},
	{name: "testbus-events", messages: 10_000, run: testbusEvents},
	{name: "one-instance", messages: 150, once: true, run: events{listeners: plain, event: placed, instances: 1, wait: slowWait}.run},
	{name: "four-instances", messages: 600, against: "one-instance", run: events{listeners: plain, event: placed, instances: 4, wait: slowWait}.run},
	{name: "one-at-a-time", messages: 500, once: true, run: events{listeners: plain, event: placed, wait: databaseWait}.run},
	{name: "batch", messages: 8000, against: "one-at-a-time", run: events{listeners: only[batched], event: placed}.run},
	{name: "partition", messages: 8000, against: "one-at-a-time", run: events{listeners: only[partitioned], event: byCustomer, wait: databaseWait}.run},
	{name: "listeners", size: 10, run: startUp},
}
