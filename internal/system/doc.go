// Package system is what differs between Linux and Windows in libraries, threads, processes,
// clocks, paths and terminals. C code includes system.h, and its package imports this one.
package system

import _ "embed" // for the header

// Go does not see a header in another package's directory. As part of this package, it
// is vendored, and a change to it rebuilds the packages that import this one.
//
//go:embed system.h
var _ string
