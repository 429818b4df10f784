package device_test

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/rig"
)

var (
	ctx       = context.Background()
	add       = rig.Adder()
	limited   = rig.Limited
	luaKernel = rig.LuaKernel
	newStream = rig.NewStream
	used      = rig.Used
	wrapped   = rig.Wrapped
)

func must[T any](value T, err error) T { return rig.Must(value, err) }

func errorOf[T any](_ T, err error) error { return err }

// mix does not commute with itself, so any two that run out of order show.
var mix = luaKernel("u32[], const u32[], u32", `function(y, x, salt)
  local i = global_id()
  if i < #y then y[i] = y[i] * 31 + x[i] * 7 + salt end
end`)
