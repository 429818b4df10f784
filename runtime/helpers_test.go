package runtime_test

import (
	"context"

	"github.com/gorun-gpu/gorun/internal/rig"
)

var (
	ctx       = context.Background()
	add       = rig.Adder()
	newStream = rig.NewStream
	used      = rig.Used
	wrapped   = rig.Wrapped
)

func must[T any](value T, err error) T { return rig.Must(value, err) }

func errorOf[T any](_ T, err error) error { return err }
