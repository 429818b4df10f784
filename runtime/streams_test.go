package runtime_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/rig"
	"github.com/gorun-gpu/gorun/runtime"
)

func TestALaunchTakesAnyNumberOfArguments(t *testing.T) {
	d := rig.Open(t, config.Config{Backend: "cpu"}).Devices()[0]
	s, y := newStream(d), must(d.NewBuffer(ctx, runtime.I32, 1))
	for _, numbers := range []int{23, 24, 100} {
		var names []string
		var args []any
		for i := range numbers {
			names, args = append(names, fmt.Sprint("a", i)), append(args, i+1)
		}
		source := fmt.Sprintf("function(%s, y) y[0] = %s end", strings.Join(names, ", "), strings.Join(names, " + "))
		k := rig.LuaKernel(strings.Repeat("i32, ", numbers)+"i32[]", source)
		rig.Check(s.Launch(ctx, k, runtime.Threads(1), append(args, y)...))
		rig.Expect(t, y, int32(numbers*(numbers+1)/2))
	}
	rig.Refused(t, s.Launch(ctx, add, runtime.Threads(1), make([]any, 5000)...), runtime.ErrInvalidArgument, "got 5000 arguments")
}
