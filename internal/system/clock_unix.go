//go:build unix

package system

import "time"

// Now is time.Now for what is timed in microseconds, which Go's own cannot do on Windows.
func Now() time.Time { return time.Now() }

// Since takes a result of Now.
func Since(t time.Time) time.Duration { return time.Since(t) }
