package front

import (
	"fmt"
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
)

// builtin is a function that the compiler knows.
type builtin struct {
	params string // for messages
	least  int
	most   int
	lower  func(*compiler, call) []value
	// onNumbers says that it takes a tile element by element.
	onNumbers bool
}

// call is one use of a builtin.
type call struct {
	name string
	args []operand
}

const anyNumber = math.MaxInt

var (
	libraries = []string{"math", "bit", "tile"}
	builtins  = map[string]*builtin{} // constant after init
)

func define(name, params string, lower func(*compiler, call) []value) *builtin {
	b := newBuiltin(params, lower)
	builtins[name], b.onNumbers = b, true
	return b
}

// newBuiltin takes params in which "[x]" is optional, and "..." is any more.
func newBuiltin(params string, lower func(*compiler, call) []value) *builtin {
	b := &builtin{params: params, most: len(strings.Fields(params)), lower: lower}
	b.least = b.most - strings.Count(params, "[")
	if strings.HasSuffix(params, "...") {
		b.least, b.most = b.least-1, anyNumber
	}
	return b
}

func init() {
	for name, op := range map[string]kernel.Op{
		"global_id": kernel.GlobalID, "local_id": kernel.LocalID, "group_id": kernel.GroupID,
		"group_size": kernel.GroupSize, "group_count": kernel.GroupCount,
	} {
		define(name, "[axis]", position(op))
	}
	define("shared", "type, length", allocate(kernel.Shared))
	define("array", "type, length", allocate(kernel.Private))
	define("barrier", "", barrier)
	define("atomic_add", "buffer, index, value", atomic(kernel.CombineAdd))
	define("atomic_min", "buffer, index, value", atomic(kernel.CombineMin))
	define("atomic_max", "buffer, index, value", atomic(kernel.CombineMax))
	define("atomic_exchange", "buffer, index, value", atomic(kernel.CombineExchange))
	define("atomic_cas", "buffer, index, expected, value", atomic(kernel.CombineCAS))
	define("atomic_and", "buffer, index, value", atomic(kernel.CombineAnd))
	define("atomic_or", "buffer, index, value", atomic(kernel.CombineOr))
	define("atomic_xor", "buffer, index, value", atomic(kernel.CombineXor))
	define("fence", "", func(c *compiler, _ call) []value {
		c.invoke(kernel.Fence, nil, nil)
		return nil
	})
	define("group_sum", "x", group(kernel.CombineAdd))
	define("group_min", "x", group(kernel.CombineMin))
	define("group_max", "x", group(kernel.CombineMax))
	define("group_scan", "x", group(kernel.CombineScan))
	for _, t := range base.DTypes() {
		define(t.String(), "x", func(c *compiler, call call) []value { return []value{c.cast(t, call.args[0])} })
	}
	defineMath()
	defineBits()
	defineWide()
	defineSubgroups()
	defineNumbers()
}

func (b *builtin) apply(c *compiler, call call) []value {
	if len(call.args) > b.most && isOptional(call.args[b.most].value) {
		call.args = call.args[:b.most] // a helper's further results
	}
	if n := len(call.args); n < b.least || n > b.most {
		c.failf("%s got %s; write %[1]s(%[3]s)", call.name, base.Count(n, "argument"), b.params)
	}
	if b.onNumbers && slices.ContainsFunc(call.args, isTile) {
		return b.onElements(c, call)
	}
	return b.lower(c, call)
}

// builtinNames lists the built-ins of a library, or those of none.
func builtinNames(lib string) (names []string) {
	for name := range builtins {
		prefix, member, inLibrary := strings.Cut(name, ".")
		switch {
		case inLibrary && prefix == lib:
			names = append(names, member)
		case !inLibrary && lib == "":
			names = append(names, name)
		}
	}
	return names
}

func libraryField(lib string, key operand) value {
	name := tableKey(key).String()
	switch full := lib + "." + name; {
	case full == "math.pi":
		return captured(math.Pi)
	case full == "math.huge":
		return captured(math.Inf(1))
	case builtins[full] != nil:
		return builtins[full]
	case lib == "tile":
		return nothing{func() string { return missingTileCall(name) }}
	default:
		return nothing{func() string { return missingField(lib, name, builtinNames(lib)) }}
	}
}

// hostBuiltin returns the built-in that a Go function of the script stands for,
// under whatever name it was captured. Calling any other is an error.
func hostBuiltin(fn *lua.LFunction) *builtin {
	if b := basic(fn); b != nil {
		return b
	}
	for _, lib := range libraries {
		table, ok := field(fn.Env, lua.LString(lib)).(*lua.LTable)
		if !ok {
			continue
		}
		for _, name := range builtinNames(lib) {
			if table.RawGetString(name) == fn {
				return builtins[lib+"."+name]
			}
		}
	}
	return &builtin{most: anyNumber, lower: func(c *compiler, call call) []value {
		c.failf("%s runs only in the script, not in a kernel; %s", call.name, hostCure(call.name))
		return nil
	}}
}

func hostCure(name string) string {
	switch name {
	case "io.write":
		return "use print"
	case "math.random":
		return "use random(seed, counter), or fill a buffer with dev:random"
	default:
		return fmt.Sprintf("call %s before the kernel and use the result, or write it in Lua", name)
	}
}
