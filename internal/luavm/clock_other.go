//go:build !unix

package luavm

import "time"

var started = time.Now()

// processorTime is the time since the start, as C's clock is on Windows.
func processorTime() time.Duration { return time.Since(started) }
