package runtime_test

import (
	"context"
	"fmt"

	"github.com/gorun-gpu/gorun/runtime"
)

func ExamplePlan() {
	blocks := []runtime.PlanBlock{{Start: 0, Stop: 2, Size: 100}, {Start: 1, Stop: 3, Size: 60}, {Start: 2, Stop: 4, Size: 90}}
	plan, err := runtime.Plan(context.Background(), blocks, runtime.PlanOptions{})
	fmt.Println(plan.Size, plan.Offsets, err)
	// Output: 160 [60 0 60] <nil>
}
