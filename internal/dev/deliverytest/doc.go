// Package deliverytest checks what nijn promises about delivery when hosts
// restart, connections break and processes die. It holds only tests.
//
// They use the public API, and a plain AMQP client to look at the broker. Each
// gets a rig (rig_test.go), starts instances of a service on it, and then reads
// in the rig's journal what the handlers did. They assert counts and order,
// never speed.
package deliverytest
