package bindings

import (
	"github.com/gorun-gpu/gorun/internal/device"
	"github.com/gorun-gpu/gorun/internal/graph"
	"github.com/gorun-gpu/gorun/internal/host"
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

// A userdata holds a handle of package runtime, whose pointer converts to that of the
// internal type. This is what the module needs of those beyond the public methods.

func inner(d *runtime.Device) *device.Device { return (*device.Device)(d) }

// coreOf is equal for all the handles on one virtual device, and for no others.
func coreOf(d *runtime.Device) *device.Core { return inner(d).Core() }

func priorityOf(s *runtime.Stream) int { return (*device.Stream)(s).Priority() }

// ownerOf returns the buffer that owns b's memory: itself, unless it is a view.
func ownerOf(b *runtime.Buffer) *runtime.Buffer {
	return (*runtime.Buffer)((*device.Buffer)(b).Owner())
}

// readValues reads b's elements as their base.ValueType.
func (c call) readValues(b *runtime.Buffer, offset int, dst []byte) error {
	return (*device.Buffer)(b).ReadValues(c.ctx(), offset, dst)
}

// graphOf returns that of a tensor, a dimension or a scalar.
func graphOf(part any) *runtime.Graph {
	return part.(interface{ Graph() *runtime.Graph }).Graph()
}

// launchArg converts a handle that a kernel can take, and returns nil for any other.
func launchArg(handle any) any {
	switch x := handle.(type) {
	case *runtime.Buffer:
		return (*device.Buffer)(x)
	case *runtime.Tensor:
		return (*graph.Tensor)(x)
	case *runtime.Dim:
		return (*graph.Dim)(x)
	case *runtime.Scalar:
		return (*graph.Scalar)(x)
	}
	return nil
}

// noteSite tells a buffer or a graph which line of the script has made it.
func (c call) noteSite(object host.Freer) {
	if file, line := luavm.Where(c.L); line > 0 {
		switch x := object.(type) {
		case *runtime.Buffer:
			(*device.Buffer)(x).MadeAt(file, line)
		case *runtime.Graph:
			(*graph.Graph)(x).MadeAt(file, line)
		}
	}
}
