package runtime

import (
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/graph"
)

// Each handle is defined as a type of internal/device or internal/graph, and has only the
// methods given here. Converting a pointer costs nothing, and keeps it nil or equal.

// innerArg converts a handle among a call's arguments, and leaves other values alone.
func innerArg(arg any) any {
	switch v := arg.(type) {
	case *Buffer:
		return v.inner()
	case *Tensor:
		return v.inner()
	case *Dim:
		return v.inner()
	case *Scalar:
		return (*graph.Scalar)(v)
	}
	return arg
}

func outerBuffer(b *device.Buffer) *Buffer { return (*Buffer)(b) }

// each converts a list, which stays nil if it is.
func each[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// eachNamed is each for a map.
func eachNamed[From, To any](named map[string]From, convert func(From) To) map[string]To {
	if named == nil {
		return nil
	}
	converted := make(map[string]To, len(named))
	for name, item := range named {
		converted[name] = convert(item)
	}
	return converted
}
