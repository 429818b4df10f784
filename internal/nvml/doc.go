// Package nvml reads the order, UUIDs and telemetry of NVIDIA cards from the
// driver's management library, which it opens at run time. It makes no call
// that changes a card.
//
// It needs Linux and cgo. Without them, or with the build tag nonvml, Open
// fails and says why. That tag is for binaries linked with -z now, which do
// not start with go-nvml's unresolved symbols in them.
package nvml

// Telemetry holds what a card reports, and no key for what it does not:
//
//	utilization, memory_utilization  percent
//	power, power_limit               watts
//	energy                           joules since the driver was loaded
//	temperature                      degrees Celsius
//	sm_clock, memory_clock           MHz
//	memory_used, memory_total        bytes; used includes the driver's own
type Telemetry map[string]float64
