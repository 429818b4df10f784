package graph_test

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
)

func must[T any](value T, err error) T { return rig.Must(value, err) }

func errorOf[T any](_ T, err error) error { return err }
