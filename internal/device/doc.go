// Package device is a virtual device: its memory, queues, hazards and lifetimes, the
// stopping of its work, and the one way of a launch. It asks a back end what it can
// do; only discovery and [Kernel.Source] know their names.
//
// There are two levels. The handles are [Runtime], [Device], [Buffer], [Stream], [Event]
// and [Kernel]. Their methods take the device's lock, unless they say otherwise. Package
// runtime defines its types as these, so a pointer converts either way, and a handle has
// no exported field. What has no comment here is documented there.
//
// [Core], [Queue], [Allocation], [Work] and [Replay] serve operators and graphs. Their
// methods need the lock, which [Core.Enter] takes.
package device
