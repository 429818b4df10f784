package system

import (
	"context"
	"time"
)

// moment is ample for a signal to arrive on a busy machine.
const moment = 200 * time.Millisecond

// catchUp is the key of a context's func(), which returns once the signals that have come so far have had their effect on it.
type catchUp struct{}

// AwaitInterrupt is for the end of a program or of an input, which may be the work of a Ctrl-C that has yet to end ctx.
// Where that is likely it gives ctx a moment. Otherwise it only lets a context from Interruptible catch up.
func AwaitInterrupt(ctx context.Context, likely bool) {
	if likely && ctx.Done() != nil {
		select {
		case <-ctx.Done():
		case <-time.After(moment):
		}
	}
	if await, ok := ctx.Value(catchUp{}).(func()); ok {
		await()
	}
}
