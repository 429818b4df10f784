package runtime_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/runtime"
)

func ExampleStream_Op() {
	ctx := context.Background()
	rt, err := runtime.Open(config.Config{Backend: "cpu"})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	dev := rt.Devices()[0]
	stream, err := dev.Stream()
	if err != nil {
		log.Fatal(err)
	}
	scores, err := dev.NewBufferFrom(ctx, runtime.U8, []int{2, 3}, []byte{1, 9, 4, 7, 2, 8})
	if err != nil {
		log.Fatal(err)
	}
	top, err := stream.Op(ctx, "topk", scores, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(runtime.Read[uint8](ctx, top[0]))
	fmt.Println(runtime.Read[int32](ctx, top[1]))
	// Output:
	// [9 4 8 7] <nil>
	// [1 2 2 0] <nil>
}
