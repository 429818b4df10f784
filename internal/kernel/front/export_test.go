package front

import (
	"testing"
	"time"
)

// ShortenChunkTime lets a test meet the bound on a text's top level quickly.
func ShortenChunkTime(t testing.TB) {
	old := chunkTime
	chunkTime = 50 * time.Millisecond
	t.Cleanup(func() { chunkTime = old })
}
