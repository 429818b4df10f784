---@meta gpu
-- Annotations of the gpu module for the Lua language server. Add this folder to its
-- workspace.library setting.

---@alias gpu.Type "i8"|"u8"|"i16"|"u16"|"i32"|"u32"|"i64"|"u64"|"f16"|"bf16"|"f32"|"f64"|"bool"|"f8e4m3"|"f8e5m2"
---@alias gpu.BlockType "q4_0"|"q4_1"|"q5_0"|"q5_1"|"q8_0"|"q2_k"|"q3_k"|"q4_k"|"q5_k"|"q6_k" GGUF's, along the last axis.
---@alias gpu.Backend "cuda"|"vulkan"|"cpu"
---@alias gpu.Size integer|string Bytes, or text such as "512MiB".
---@alias gpu.Shape integer|integer[]
---@alias gpu.GraphShape integer|gpu.Dim|(integer|gpu.Dim)[]
---@alias gpu.Data table|string|userdata A flat or nested table, little-endian bytes, or a slice of the Go host's.
---@alias gpu.Extent gpu.GraphShape|gpu.Buffer|gpu.Tensor|{grid?: gpu.GraphShape, block?: gpu.Shape, shared?: gpu.Size}
---@alias gpu.Array gpu.Buffer|gpu.Tensor
---@alias gpu.Operand gpu.Array|gpu.Scalar|gpu.Dim|number|boolean

---@class gpu.VirtualDevice
---@field platform_id? integer
---@field memory_limit? gpu.Size
---@field priority? integer Lower is more urgent.
---@field compute_fraction? number
---@field backend? gpu.Backend

---@class gpu.Settings
---@field backend? gpu.Backend|"auto"
---@field require_gpu? boolean
---@field visible_devices? string|(integer|string)[]
---@field virtual_per_physical? integer
---@field virtual_devices? gpu.VirtualDevice[]
---@field memory_fraction? number
---@field partition_compute? boolean
---@field preallocate? boolean
---@field static_memory_policy? 0|1|2|3|4
---@field cpu_devices? integer
---@field cpu_code? "auto"|"avx512"|"avx2"|"neon"|"interpreted"
---@field sanitize? boolean
---@field tiles? "auto"|"subgroup"|"plain"
---@field vulkan? gpu.VulkanSettings

---@class gpu.VulkanSettings
---@field mode? "auto"|"immediate"|"deferred"
---@field staging? "auto"|"always"
---@field validation? boolean

---@class gpu.KernelOptions
---@field block? gpu.Shape
---@field name? string
---@field unchecked? boolean
---@field subgroup? integer
---@field fast_math? boolean

---@class gpu.NativeKernel: gpu.KernelOptions
---@field file? string|string[]
---@field cuda? string
---@field ptx? string
---@field cubin? string
---@field glsl? string
---@field spirv? string
---@field entry? string
---@field defines? table<string, string|number|boolean>
---@field include? string|string[]
---@field flags? string|string[]
---@field constants? table<string|integer, number|boolean|table|string>
---@field params? string[]
---@field signature? string
---@field cooperative? boolean
---@field cluster? gpu.Shape

---@class gpu.TensorSummary
---@field name string
---@field kind "const"|"temp"|"fixed"
---@field dtype gpu.Type
---@field shape integer[]
---@field memory_type "default"|"p2p"
---@field offset integer
---@field size integer
---@field start integer
---@field stop integer

---@class gpu.Summary
---@field static boolean
---@field alignment integer
---@field const_size integer
---@field feature_size integer
---@field refreshable_size integer
---@field fixed_size integer
---@field fixed_by_type {default: integer, p2p: integer}
---@field lower_bound integer
---@field unshared_size integer
---@field nodes integer
---@field tensors gpu.TensorSummary[]

---What a failed call raises. It also prints, concatenates and has the methods of a string.
---@class gpu.Error
---@field kind string Such as "invalid_argument" or "out_of_memory".
---@field message string

---A virtual device.
---@class gpu.Device
---@field id integer
---@field platform_id integer
---@field physical_id integer
---@field name string
---@field model string
---@field uuid string
---@field backend gpu.Backend
---@field driver string
---@field kind "gpu"|"software"
---@field memory_limit integer
---@field priority integer
---@field compute_units integer
---@field limits table<string, integer|integer[]>
---@field features table<string, true>
local Device = {}

---Its use of memory, in bytes.
---@return {used: integer, peak: integer, limit: integer, reserved: integer}
function Device:memory() end

---NVML's figures, or nil and the reason.
---@return table<string, number>?
---@return string?
function Device:telemetry() end

---A new buffer, zeroed unless data is given.
---@param type gpu.Type|gpu.BlockType
---@param shape gpu.Shape
---@param data? gpu.Data
---@return gpu.Buffer
function Device:buffer(type, shape, data) end

---A zeroed u8 buffer.
---@param size gpu.Size
---@param options? {memory_type?: "default"|"p2p"|"host"}
---@return gpu.Buffer
function Device:alloc(size, options) end

---Values uniform on [low, high), the same on every back end.
---@param type gpu.Type
---@param shape gpu.Shape
---@param options? {seed?: integer, low?: number, high?: number, normal?: boolean}
---@return gpu.Buffer
function Device:random(type, shape, options) end

---A file as a buffer; or a .npz, .safetensors, .index.json or .gguf one as a table of them, and its metadata.
---A PNG or JPEG is u8[height, width, channels].
---@param path string
---@param options? {raw?: boolean} With raw, any file is its bytes.
---@return gpu.Buffer|table<string, gpu.Buffer>
---@return table<string, string|number|boolean|table>? metadata Only that of a .gguf has more than strings.
function Device:load(path, options) end

---An ONNX model, with its weights on the device.
---@param path string
---@param options? {dtype?: "f16"|"bf16"|"f32"|"f64"} What its floats are stored and computed in.
---@return gpu.Model
function Device:load_model(path, options) end

---Another device's buffer or model, with no copy.
---@generic T: gpu.Buffer|gpu.Model
---@param buffer T
---@param options? {readonly?: boolean}
---@return T
function Device:import(buffer, options) end

---A new stream.
---@param options? {priority?: integer}
---@return gpu.Stream
function Device:stream(options) end

---A new graph.
---@param name? string
---@return gpu.Graph
function Device:graph(name) end

---Queues a kernel.
---@param kernel gpu.Kernel
---@param extent gpu.Extent
---@param ... gpu.Buffer|number|boolean|table|string
function Device:launch(kernel, extent, ...) end

---Queues a copy.
---@param dst gpu.Buffer
---@param src gpu.Buffer
function Device:copy(dst, src) end

---Queues a run of a graph, and returns its outputs.
---@param graph gpu.Graph
---@param named? table<string, gpu.Buffer|number>
---@return table<string, gpu.Buffer>
function Device:run(graph, named) end

---Waits for all the script's streams on the device.
---@param seconds? number
function Device:sync(seconds) end

---A row-major array in a device's memory. Offsets count elements, from 0.
---@alias gpu.Port {name: string, dtype: gpu.Type?, shape: (integer|string)[]?}

---Call it with its inputs by name, for its outputs by name. Given tensors, it joins their graph.
---@class gpu.Model
---@field inputs gpu.Port[]
---@field outputs gpu.Port[]
---@field device gpu.Device
---@overload fun(inputs: table<string, gpu.Buffer|gpu.Tensor>): table<string, gpu.Buffer|gpu.Tensor>
local Model = {}

---Gives the weights and the feature memory back now.
function Model:free() end

---@class gpu.Buffer
---@field dtype gpu.Type|gpu.BlockType|"untyped" A placeholder, for a file's tensor of a type that gorun lacks, is untyped.
---@field shape integer[]
---@field nbytes integer
---@field device gpu.Device
---@operator add(gpu.Operand): gpu.Buffer
---@operator sub(gpu.Operand): gpu.Buffer
---@operator mul(gpu.Operand): gpu.Buffer
---@operator div(gpu.Operand): gpu.Buffer
---@operator pow(gpu.Operand): gpu.Buffer
---@operator mod(gpu.Operand): gpu.Buffer
---@operator unm: gpu.Buffer
---@operator len: integer
local Buffer = {}

---Copies data in.
---@param data gpu.Data
---@param offset? integer
function Buffer:write(data, offset) end

---Sets every element.
---@param value number|boolean
function Buffer:fill(value) end

---Waits for the work that writes it, and returns a flat table.
---@param offset? integer
---@param count? integer
---@return number[]
function Buffer:read(offset, count) end

---One element.
---@param index integer
---@return number
function Buffer:get(index) end

---All its bytes.
---@return string
function Buffer:bytes() end

---A buffer over some of the same memory.
---@param offset integer
---@param shape gpu.Shape
---@param type? gpu.Type|gpu.BlockType
---@return gpu.Buffer
function Buffer:view(offset, shape, type) end

---The same memory in a shape of the same count, of which one size may be -1.
---@param shape gpu.Shape
---@return gpu.Buffer
function Buffer:reshape(shape) end

---A copy on any device.
---@param device gpu.Device
---@return gpu.Buffer
function Buffer:to(device) end

---Writes a file, whose extension decides the format.
---@param path string
---@param options? {raw?: boolean} With raw, the bare bytes under any extension.
function Buffer:save(path, options) end

---Gives it up, without blocking. It may be repeated.
function Buffer:free() end

---A function that devices run.
---@class gpu.Kernel
---@field name string
local Kernel = {}

---Compiles it for a device now.
---@param device gpu.Device
---@return gpu.Kernel
function Kernel:compile(device) end

---Compiles it for a device, and tells what it takes there. Only CUDA tells more than shared.
---@param device gpu.Device
---@return {shared: integer, registers?: integer, spilled?: integer, occupancy?: number, groups?: integer}
function Kernel:info(device) end

---What it becomes for a target. CUDA C is compiled for "ptx".
---@param target "ptx"|"spirv"|"spv"|"ir"|"glsl"|"cubin"|gpu.Backend
---@return string
function Kernel:source(target) end

---Gives it up, without blocking. It may be repeated.
function Kernel:free() end

---A sequence of work on one device.
---@class gpu.Stream
---@field mode "immediate"|"deferred"
---@field device gpu.Device
local Stream = {}

---Queues a kernel.
---@param kernel gpu.Kernel
---@param extent gpu.Extent
---@param ... gpu.Buffer|number|boolean|table|string
function Stream:launch(kernel, extent, ...) end

---Queues a copy.
---@param dst gpu.Buffer
---@param src gpu.Buffer
function Stream:copy(dst, src) end

---Queues a run of a graph, and returns its outputs.
---@param graph gpu.Graph
---@param named? table<string, gpu.Buffer|number>
---@return table<string, gpu.Buffer>
function Stream:run(graph, named) end

---Waits for its work.
---@param seconds? number
function Stream:sync(seconds) end

---Whether its work has finished.
---@return boolean
function Stream:done() end

---An event after its work so far.
---@return gpu.Event
function Stream:record() end

---Makes its later work wait for an event.
---@param event gpu.Event
function Stream:wait(event) end

---What it has done.
---@return {launches: integer, barriers: integer, submits: integer, host_waits: integer}
function Stream:stats() end

---Gives it up, without blocking. It may be repeated.
function Stream:free() end

---A point in a stream's work.
---@class gpu.Event
local Event = {}

---Waits until it is reached.
---@param seconds? number
function Event:sync(seconds) end

---Gives it up, without blocking. It may be repeated.
function Event:free() end

---An array in a graph.
---@class gpu.Tensor
---@field dtype gpu.Type
---@field shape (integer|gpu.Dim)[]
---@field device gpu.Device
---@operator add(gpu.Operand): gpu.Tensor
---@operator sub(gpu.Operand): gpu.Tensor
---@operator mul(gpu.Operand): gpu.Tensor
---@operator div(gpu.Operand): gpu.Tensor
---@operator pow(gpu.Operand): gpu.Tensor
---@operator mod(gpu.Operand): gpu.Tensor
---@operator unm: gpu.Tensor
---@operator len: integer
local Tensor = {}

---A tensor over some of the same memory.
---@param offset integer
---@param shape gpu.GraphShape
---@param type? gpu.Type
---@return gpu.Tensor
function Tensor:view(offset, shape, type) end

---The same memory in a shape of the same count, of which one size may be -1.
---@param shape gpu.GraphShape
---@return gpu.Tensor
function Tensor:reshape(shape) end

---Does nothing, so that a function written for buffers also takes tensors.
function Tensor:free() end

---A size that is known when its graph runs.
---@class gpu.Dim
---@field name string
---@field max integer
---@operator add(integer|gpu.Dim): gpu.Dim
---@operator sub(integer|gpu.Dim): gpu.Dim
---@operator mul(integer|gpu.Dim): gpu.Dim

---A number that each run of its graph binds.
---@class gpu.Scalar

---Work that is described once and replayed.
---@class gpu.Graph
---@field device gpu.Device
local Graph = {}

---A tensor that each run binds.
---@param name string
---@param type gpu.Type|gpu.BlockType
---@param shape gpu.GraphShape
---@return gpu.Tensor
function Graph:input(name, type, shape) end

---A tensor that each run returns.
---@param name string
---@param type gpu.Type|gpu.BlockType
---@param shape gpu.GraphShape
---@return gpu.Tensor
---@overload fun(self: gpu.Graph, name: string, tensor: gpu.Tensor): gpu.Tensor
function Graph:output(name, type, shape) end

---A number that each run binds.
---@param name string
---@param type gpu.Type
---@return gpu.Scalar
function Graph:scalar(name, type) end

---A tensor in constant memory.
---@param type gpu.Type|gpu.BlockType
---@param shape gpu.Shape
---@param data gpu.Data
---@return gpu.Tensor
function Graph:const(type, shape, data) end

---A tensor in feature memory.
---@param type gpu.Type|gpu.BlockType
---@param shape gpu.GraphShape
---@param options? {fixed?: boolean, memory_type?: "default"|"p2p", name?: string}
---@return gpu.Tensor
function Graph:temp(type, shape, options) end

---A size that is known at run time.
---@param name string
---@param options {min?: integer, max: integer}
---@return gpu.Dim
function Graph:dim(name, options) end

---Adds a kernel.
---@param kernel gpu.Kernel
---@param extent gpu.Extent
---@param ... gpu.Operand|boolean|table|string
function Graph:launch(kernel, extent, ...) end

---Adds a copy.
---@param dst gpu.Array
---@param src gpu.Array
function Graph:copy(dst, src) end

---Plans its memory, and allocates none.
---@param options? {refreshable?: boolean, reuse?: boolean, fuse?: boolean, effort?: number}
---@return gpu.Graph
function Graph:compile(options) end

---Its planned memory.
---@return gpu.Summary
function Graph:summary() end

---The blocks that it uses now.
---@return {kind: string, size: integer, owner: "script"|"runtime"|"shared"}[]
function Graph:memory() end

---A fixed tensor, as a buffer.
---@param tensor gpu.Tensor
---@return gpu.Buffer
function Graph:tensor(tensor) end

---Writes an HTML page of its plan.
---@param path string
function Graph:report(path) end

---Supplies its constant memory.
---@param memory gpu.Buffer
function Graph:set_const_memory_base(memory) end

---Supplies all its default feature memory.
---@param memory gpu.Buffer
function Graph:update_feature_memory_base(memory) end

---Supplies the feature memory that is not fixed.
---@param memory gpu.Buffer
function Graph:update_refreshable_feature_memory_base(memory) end

---Supplies its fixed default memory.
---@param memory gpu.Buffer?
---@param size? gpu.Size
function Graph:set_fixed_feature_memory_base(memory, size) end

---Supplies its fixed memory of a type.
---@param type "default"|"p2p"
---@param memory gpu.Buffer?
---@param size? gpu.Size
function Graph:set_fixed_feature_memory_base_with_type(type, memory, size) end

---Gives it up, without blocking. It may be repeated.
function Graph:free() end

---Operators, with NumPy's meaning. They run at once on buffers, and add a node on a graph's tensors.
---@class gpu.ops
local ops = {}

-- The operators are generated from internal/ops.

---Result: `a + b`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.add(a, b) end

---Result: `a - b`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.sub(a, b) end

---Result: `a * b`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.mul(a, b) end

---Result: `a / b`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.div(a, b) end

---Result: `a ^ b`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.pow(a, b) end

---Result: `a % b`, which has the sign of `b`; for integers 0 where `b` is 0.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.remainder(a, b) end

---Result: `a / b`, rounded down; 0 where `b` is 0.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.floor_divide(a, b) end

---Result: the remainder that has the sign of `a`; for integers 0 where `b` is 0.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.fmod(a, b) end

---Result: the greater.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.maximum(a, b) end

---Result: the lesser.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.minimum(a, b) end

---Result: `x`, raised to `min` and then lowered to `max`.
---@param x gpu.Array
---@param min? gpu.Operand
---@param max? gpu.Operand
---@return gpu.Array
function ops.clip(x, min, max) end

---Result: `-x`.
---@param x gpu.Array
---@return gpu.Array
function ops.neg(x) end

---Result: the magnitude.
---@param x gpu.Array
---@return gpu.Array
function ops.abs(x) end

---Result: -1, 0 or 1.
---@param x gpu.Array
---@return gpu.Array
function ops.sign(x) end

---Result: rounded down.
---@param x gpu.Array
---@return gpu.Array
function ops.floor(x) end

---Result: rounded up.
---@param x gpu.Array
---@return gpu.Array
function ops.ceil(x) end

---Result: the nearest whole number, and for a half the even one.
---@param x gpu.Array
---@return gpu.Array
function ops.round(x) end

---Result: `e ^ x`.
---@param x gpu.Array
---@return gpu.Array
function ops.exp(x) end

---Result: `e ^ x - 1`, with all its digits near 0.
---@param x gpu.Array
---@return gpu.Array
function ops.expm1(x) end

---Result: the natural logarithm.
---@param x gpu.Array
---@return gpu.Array
function ops.log(x) end

---Result: `log(1 + x)`, with all its digits near 0.
---@param x gpu.Array
---@return gpu.Array
function ops.log1p(x) end

---Result: the square root.
---@param x gpu.Array
---@return gpu.Array
function ops.sqrt(x) end

---Result: `1 / sqrt(x)`.
---@param x gpu.Array
---@return gpu.Array
function ops.rsqrt(x) end

---Result: the sine.
---@param x gpu.Array
---@return gpu.Array
function ops.sin(x) end

---Result: the cosine.
---@param x gpu.Array
---@return gpu.Array
function ops.cos(x) end

---Result: the tangent.
---@param x gpu.Array
---@return gpu.Array
function ops.tan(x) end

---Result: the angle with that sine.
---@param x gpu.Array
---@return gpu.Array
function ops.asin(x) end

---Result: the angle with that cosine.
---@param x gpu.Array
---@return gpu.Array
function ops.acos(x) end

---Result: the angle with that tangent.
---@param x gpu.Array
---@return gpu.Array
function ops.atan(x) end

---Result: the hyperbolic tangent.
---@param x gpu.Array
---@return gpu.Array
function ops.tanh(x) end

---Result: the error function.
---@param x gpu.Array
---@return gpu.Array
function ops.erf(x) end

---Result: `1 / (1 + e ^ -x)`.
---@param x gpu.Array
---@return gpu.Array
function ops.sigmoid(x) end

---Result: `x`, or 0 if that is more.
---@param x gpu.Array
---@return gpu.Array
function ops.relu(x) end

---Result: `x * (1 + erf(x / sqrt(2))) / 2`.
---@param x gpu.Array
---@return gpu.Array
function ops.gelu(x) end

---Result: `x * sigmoid(x)`.
---@param x gpu.Array
---@return gpu.Array
function ops.silu(x) end

---Result: a float to an integer truncates and saturates, and NaN gives 0; between integers the low bits stay; to
---`bool`, all but 0 give 1. It decodes a block type.
---@param x gpu.Array
---@param type gpu.Type
---@return gpu.Array
function ops.cast(x, type) end

---Result: a Lua function of the operands' elements, which broadcast. Its result has the first array's type by default.
---@param fn fun(...: number): number|boolean
---@param ... gpu.Operand|table
---@return gpu.Array
function ops.map(fn, ...) end

---Result: `a == b`, as `bool`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.equal(a, b) end

---Result: `a ~= b`, as `bool`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.not_equal(a, b) end

---Result: `a < b`, as `bool`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.less(a, b) end

---Result: `a <= b`, as `bool`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.less_equal(a, b) end

---Result: `a > b`, as `bool`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.greater(a, b) end

---Result: `a >= b`, as `bool`.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.greater_equal(a, b) end

---Result: whether it is NaN.
---@param x gpu.Array
---@return gpu.Array
function ops.isnan(x) end

---Result: whether neither is 0.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.logical_and(a, b) end

---Result: whether either is not 0.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.logical_or(a, b) end

---Result: whether just one is 0.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.logical_xor(a, b) end

---Result: whether it is 0.
---@param x gpu.Array
---@return gpu.Array
function ops.logical_not(x) end

---Result: `a` where the condition is not 0, and elsewhere `b`; of two numbers, as `f32`, and of two booleans, as
---`bool`.
---@param condition gpu.Array
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.where(condition, a, b) end

---Result: the bits that both have.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.bitwise_and(a, b) end

---Result: the bits that either has.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.bitwise_or(a, b) end

---Result: the bits that just one has.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.bitwise_xor(a, b) end

---Result: each bit flipped; of a `bool`, its opposite.
---@param x gpu.Array
---@return gpu.Array
function ops.bitwise_invert(x) end

---Result: `a` shifted up by `b` bits.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.bitwise_left_shift(a, b) end

---Result: `a` shifted down by `b` bits, keeping its sign.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.bitwise_right_shift(a, b) end

---Result: the sum.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.sum(x, axis, options) end

---Result: the product.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.prod(x, axis, options) end

---Result: the mean.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.mean(x, axis, options) end

---Result: the squared deviations from the mean, summed and divided by their count less `correction`, which is 0 by
---default.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean, correction?: number|gpu.Scalar|gpu.Dim}
---@return gpu.Array
function ops.var(x, axis, options) end

---Result: the greatest.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.max(x, axis, options) end

---Result: the least.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.min(x, axis, options) end

---Result: the place of the first of the greatest, as `i32`; over several axes, as if they were one.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.argmax(x, axis, options) end

---Result: the place of the first of the least, as `i32`; over several axes, as if they were one.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.argmin(x, axis, options) end

---Result: whether any is not 0.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.any(x, axis, options) end

---Result: whether none is 0.
---@param x gpu.Array
---@param axis? gpu.Shape
---@param options? {keepdims?: boolean}
---@return gpu.Array
function ops.all(x, axis, options) end

---Result: running sums; only a vector needs no axis.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.cumsum(x, axis) end

---Result: `exp(x)` over its sum, along the last axis by default.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.softmax(x, axis) end

---Result: the logarithm of `softmax`.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.log_softmax(x, axis) end

---Result: the same memory in a shape of the same count, of which one size may be -1.
---@param x gpu.Array
---@param shape gpu.GraphShape
---@return gpu.Array
function ops.reshape(x, shape) end

---Result: the axes in the listed order; reversed by default.
---@param x gpu.Array
---@param axes? gpu.Shape
---@return gpu.Array
function ops.transpose(x, axes) end

---Result: Python's `start:stop:step` along the axis.
---@param x gpu.Array
---@param axis integer
---@param start? integer|gpu.Dim
---@param stop? integer|gpu.Dim
---@param step? integer
---@return gpu.Array
function ops.slice(x, axis, start, stop, step) end

---Result: a list of parts along axis 0 by default. One number is the size of each but the last.
---@param x gpu.Array
---@param sizes gpu.GraphShape
---@param axis? integer
---@return gpu.Array[]
function ops.split(x, sizes, axis) end

---Result: joined along axis 0 by default.
---@param list gpu.Array[]
---@param axis? integer
---@return gpu.Array
function ops.concat(list, axis) end

---Result: joined along a new axis, 0 by default.
---@param list gpu.Array[]
---@param axis? integer
---@return gpu.Array
function ops.stack(list, axis) end

---Result: without those axes of size 1; by default all of them.
---@param x gpu.Array
---@param axis? gpu.Shape
---@return gpu.Array
function ops.squeeze(x, axis) end

---Result: with a new axis of size 1, 0 by default.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.expand_dims(x, axis) end

---Result: repeated to the shape.
---@param x gpu.Array
---@param shape gpu.GraphShape
---@return gpu.Array
function ops.broadcast_to(x, shape) end

---Result: repeated so many times along each of the last axes.
---@param x gpu.Array
---@param repetitions gpu.GraphShape
---@return gpu.Array
function ops.tile(x, repetitions) end

---Result: reversed along those axes; by default all.
---@param x gpu.Array
---@param axis? gpu.Shape
---@return gpu.Array
function ops.flip(x, axis) end

---Result: as in PyTorch, with so many elements before and after the last axis, then the one before it, and so on; a
---negative count cuts. The mode is `"constant"`, with a value of 0 by default, `"reflect"`, `"replicate"` or
---`"circular"`.
---@param x gpu.Array
---@param pads gpu.GraphShape
---@param options? {mode?: string, value?: number|gpu.Scalar|gpu.Dim}
---@return gpu.Array
function ops.pad(x, pads, options) end

---Result: each matrix with zeros above its diagonal `k`, 0 by default.
---@param x gpu.Array
---@param k? integer|gpu.Dim
---@return gpu.Array
function ops.tril(x, k) end

---Result: each matrix with zeros below its diagonal `k`, 0 by default.
---@param x gpu.Array
---@param k? integer|gpu.Dim
---@return gpu.Array
function ops.triu(x, k) end

---Result: the value in each element.
---@param type gpu.Type
---@param shape gpu.GraphShape
---@param value number|gpu.Scalar|gpu.Dim|boolean
---@return gpu.Buffer
function Device:full(type, shape, value) end

---Result: the value in each element.
---@param type gpu.Type
---@param shape gpu.GraphShape
---@param value number|gpu.Scalar|gpu.Dim|boolean
---@return gpu.Tensor
function Graph:full(type, shape, value) end

---Result: the numbers from `start` to before `stop`, 1 apart by default.
---@param type gpu.Type
---@param start number|gpu.Scalar|gpu.Dim
---@param stop number|gpu.Scalar|gpu.Dim
---@param step? number|gpu.Scalar|gpu.Dim
---@return gpu.Buffer
function Device:arange(type, start, stop, step) end

---Result: the numbers from `start` to before `stop`, 1 apart by default.
---@param type gpu.Type
---@param start number|gpu.Scalar|gpu.Dim
---@param stop number|gpu.Scalar|gpu.Dim
---@param step? number|gpu.Scalar|gpu.Dim
---@return gpu.Tensor
function Graph:arange(type, start, stop, step) end

---Result: NumPy's `take`, along axis 0 by default. The indices may be one number. A block type gives `f32`.
---@param x gpu.Array
---@param indices gpu.Operand
---@param axis? integer
---@return gpu.Array
function ops.gather(x, indices, axis) end

---Result: for each index, the element at that place along the axis, the last by default. The other axes broadcast.
---@param x gpu.Array
---@param indices gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.take_along_axis(x, indices, axis) end

---Result: `x` with the values where `take_along_axis` would take them. Of several for one place the last stays, or they
---and `x`'s are combined by `"add"`, `"mul"`, `"max"` or `"min"`.
---@param x gpu.Array
---@param indices gpu.Array
---@param values gpu.Operand
---@param axis integer
---@param options? {reduce?: string}
---@return gpu.Array
function ops.scatter(x, indices, values, axis, options) end

---Result: in order along the last axis by default.
---@param x gpu.Array
---@param axis? integer
---@param options? {descending?: boolean}
---@return gpu.Array
function ops.sort(x, axis, options) end

---Result: the `i32` indices that would `sort` it.
---@param x gpu.Array
---@param axis? integer
---@param options? {descending?: boolean}
---@return gpu.Array
function ops.argsort(x, axis, options) end

---Result: the `k` greatest along the last axis, largest first, and their `i32` indices, the lower first in a tie.
---@param x gpu.Array
---@param k integer|gpu.Dim
---@return gpu.Array, gpu.Array
function ops.topk(x, k) end

---Result: a list with, for each axis, the `i32` indices of the elements that are not 0. It waits for their count, so it
---takes only buffers.
---@param x gpu.Array
---@return gpu.Array[]
function ops.nonzero(x) end

---Result: the axes before the last two broadcast; a vector counts as a row of `a` or a column of `b`, and that axis is
---dropped. `b` may have a narrower type whose values `a`'s holds, or a block type, and `dtype` is the result's.
---@param a gpu.Array
---@param b gpu.Array
---@param options? {transpose_a?: boolean, transpose_b?: boolean, dtype?: gpu.Type}
---@return gpu.Array
function ops.matmul(a, b, options) end

---Result: NumPy's, with the operands multiplied from left to right.
---@param equation string
---@param ... gpu.Array
---@return gpu.Array
function ops.einsum(equation, ...) end

---Result: `(x - mean) / sqrt(variance + eps) * w + b` along the last axis, whose length `w` and `b` have; `eps` is 1e-5
---by default.
---@param x gpu.Array
---@param w gpu.Array
---@param b gpu.Array
---@param eps? number|gpu.Scalar|gpu.Dim
---@return gpu.Array
function ops.layer_norm(x, w, b, eps) end

---Result: `x / sqrt(mean(x * x) + eps) * w`, as for `layer_norm`.
---@param x gpu.Array
---@param w gpu.Array
---@param eps? number|gpu.Scalar|gpu.Dim
---@return gpu.Array
function ops.rms_norm(x, w, eps) end

---Result: `layer_norm` over each group of channels of `[batch, channels, ...]`, with a `w` and a `b` for each channel.
---@param x gpu.Array
---@param groups integer
---@param w? gpu.Array
---@param b? gpu.Array
---@param eps? number|gpu.Scalar|gpu.Dim
---@return gpu.Array
function ops.group_norm(x, groups, w, b, eps) end

---Result: `softmax(q k' * scale + mask) v` on `[batch, heads, length, size]`, where `k` and `v` may have a divisor of
---`q`'s heads. A `bool` mask says which keys a query sees, and with `causal` query `i` sees those up to `i`; one that
---sees none gives zeros. `scale` is `1 / sqrt(size)` by default.
---@param q gpu.Array
---@param k gpu.Array
---@param v gpu.Array
---@param options? {mask?: gpu.Array, causal?: boolean, scale?: number|gpu.Scalar|gpu.Dim}
---@return gpu.Array
function ops.attention(q, k, v, options) end

---Result: `[..., length, size]` with its pair `i` turned by `position * base ^ (-2 * i / size)`. A pair is half a row
---apart, or `interleaved` neighbours. The positions broadcast to all but the last axis, or count up from one number, 0
---by default; `base` is 10,000.
---@param x gpu.Array
---@param positions? gpu.Operand
---@param options? {base?: number|gpu.Scalar|gpu.Dim, interleaved?: boolean}
---@return gpu.Array
function ops.rope(x, positions, options) end

---Result: PyTorch's, of `[batch, channels, ...]` with 1 to 3 more axes, by a `w` of `[out, channels / groups, ...]`.
---@param x gpu.Array
---@param w gpu.Array
---@param options? {bias?: gpu.Array, stride?: gpu.Shape, padding?: gpu.Shape, dilation?: gpu.Shape, groups?: integer}
---@return gpu.Array
function ops.conv(x, w, options) end

---Result: PyTorch's, by a `w` of `[channels, out / groups, ...]`.
---@param x gpu.Array
---@param w gpu.Array
---@param options? {bias?: gpu.Array, stride?: gpu.Shape, padding?: gpu.Shape, dilation?: gpu.Shape, groups?: integer, output_padding?: gpu.Shape}
---@return gpu.Array
function ops.conv_transpose(x, w, options) end

---Result: the greatest in each window of `[batch, channels, ...]`; the stride is the window's size by default.
---@param x gpu.Array
---@param kernel_size gpu.Shape
---@param options? {stride?: gpu.Shape, padding?: gpu.Shape, ceil_mode?: boolean, dilation?: gpu.Shape}
---@return gpu.Array
function ops.max_pool(x, kernel_size, options) end

---Result: the mean of each window, in which the padding counts by default.
---@param x gpu.Array
---@param kernel_size gpu.Shape
---@param options? {stride?: gpu.Shape, padding?: gpu.Shape, ceil_mode?: boolean, count_include_pad?: boolean}
---@return gpu.Array
function ops.avg_pool(x, kernel_size, options) end

---Result: PyTorch's `interpolate` of the axes after `[batch, channels]`, in the mode `"nearest"`, which is the default,
---or `"linear"`. Integers are rounded.
---@param x gpu.Array
---@param size gpu.GraphShape
---@param options? {mode?: string, align_corners?: boolean}
---@return gpu.Array
function ops.resize(x, size, options) end

---@class gpu
---@field null userdata The null pointer, for a native kernel.
local gpu = {ops = ops}

---Replaces the script's earlier settings.
---@param settings gpu.Settings
function gpu.configure(settings) end

---All virtual devices, in id order.
---@return gpu.Device[]
function gpu.devices() end

---One device: an id, a name such as "gpu:0", or "cpu".
---@param which? integer|string
---@return gpu.Device
function gpu.device(which) end

---A kernel that is written in Lua, or a native one.
---@param signature string Such as "f32[], const f32[][], f32", with a [] for each axis.
---@param body function
---@param options? gpu.KernelOptions
---@return gpu.Kernel
---@overload fun(source: gpu.NativeKernel): gpu.Kernel
function gpu.kernel(signature, body, options) end

---Calls body, and frees what it made, except what it returns.
---@param body function
---@param ... any
---@return any ...
function gpu.scope(body, ...) end

---Writes a .npz or .safetensors file.
---@param path string
---@param named table<string, gpu.Buffer>
---@param metadata? table<string, string>
function gpu.save(path, named, metadata) end

---Seconds between two events, by the device's clock.
---@param from gpu.Event
---@param to gpu.Event
---@return number
function gpu.elapsed(from, to) end

---A function like fn that runs as a graph. It is traced once for each set of shapes, types and plain values.
---@generic F: function
---@param fn F
---@return F
function gpu.compile(fn) end

---Seconds on a monotonic host clock.
---@return number
function gpu.now() end

---Finds the fastest choice on gpu.device(), and remembers it on disk.
---@param name string
---@param choices table<string, (number|string|boolean)[]> The values of each parameter.
---@param make fun(choice: table<string, any>): function? Returns what to time, or nil to leave the choice out.
---@return table<string, any> best
---@return {choice: table<string, any>, seconds?: number, error?: string}[] trials The fastest first.
function gpu.tune(name, choices, make) end

---Receives the warnings that otherwise go to the log.
---@param listener? fun(message: string)
function gpu.on_warning(listener) end

---Gives offsets to blocks that are live on [start, stop).
---@param blocks {start: integer, stop: integer, size: gpu.Size}[]
---@param options? {alignment?: gpu.Size, capacity?: gpu.Size, effort?: number}
---@return {size: integer, lower_bound: integer, offsets: integer[]}
function gpu.plan(blocks, options) end

---Calls make once for all the states of a hosted script, and shares its results.
---They outlive a reload unless make's code has changed.
---@param key string
---@param make function
---@return any ...
function gpu.once(key, make) end

---Marks a buffer that a call returns as one for the Go host to own.
---@param buffer gpu.Buffer
---@return gpu.Buffer
function gpu.keep(buffer) end

return gpu
