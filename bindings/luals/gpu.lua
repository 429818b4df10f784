---@meta gpu
-- Annotations of the gpu module for the Lua language server. Add this folder to its
-- workspace.library setting.

---@alias gpu.Type "i8"|"u8"|"i16"|"u16"|"i32"|"u32"|"i64"|"u64"|"f16"|"bf16"|"f32"|"f64"|"bool"|"f8e4m3"|"f8e5m2"
---@alias gpu.Backend "cuda"|"vulkan"|"cpu"
---@alias gpu.Size integer|string Bytes, or text such as "512MiB".
---@alias gpu.Shape integer|integer[]
---@alias gpu.GraphShape integer|gpu.Dim|(integer|gpu.Dim)[]
---@alias gpu.Data table|string|userdata A flat or nested table, little-endian bytes, or a slice of the Go host's.
---@alias gpu.Extent gpu.GraphShape|gpu.Buffer|gpu.Tensor|{grid?: gpu.GraphShape, block?: gpu.Shape, shared?: gpu.Size}
---@alias gpu.Array gpu.Buffer|gpu.Tensor
---@alias gpu.Operand gpu.Array|gpu.Scalar|gpu.Dim|number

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
---@field sanitize? boolean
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
---@field constants? table<string|integer, number|boolean>
---@field params? string[]
---@field signature? string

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
---@param type gpu.Type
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
---@param options? {seed?: integer, low?: number, high?: number}
---@return gpu.Buffer
function Device:random(type, shape, options) end

---A file as a buffer; or a .npz, .safetensors or .index.json one as a table of them, and its metadata.
---A PNG or JPEG is u8[height, width, channels].
---@param path string
---@param options? {raw?: boolean} With raw, any file is its bytes.
---@return gpu.Buffer|table<string, gpu.Buffer>
---@return table<string, string>? metadata
function Device:load(path, options) end

---Another device's buffer, with no copy.
---@param buffer gpu.Buffer
---@param options? {readonly?: boolean}
---@return gpu.Buffer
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
---@class gpu.Buffer
---@field dtype gpu.Type|"untyped" A placeholder, for a file's tensor of a type that gorun lacks, is untyped.
---@field shape integer[]
---@field nbytes integer
---@field device gpu.Device
---@operator add(gpu.Operand): gpu.Buffer
---@operator sub(gpu.Operand): gpu.Buffer
---@operator mul(gpu.Operand): gpu.Buffer
---@operator div(gpu.Operand): gpu.Buffer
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
---@param type? gpu.Type
---@return gpu.Buffer
function Buffer:view(offset, shape, type) end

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

---What it becomes for a target.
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
---@operator add(gpu.Operand): gpu.Tensor
---@operator sub(gpu.Operand): gpu.Tensor
---@operator mul(gpu.Operand): gpu.Tensor
---@operator div(gpu.Operand): gpu.Tensor
---@operator unm: gpu.Tensor
---@operator len: integer
local Tensor = {}

---A tensor over some of the same memory.
---@param offset integer
---@param shape gpu.GraphShape
---@param type? gpu.Type
---@return gpu.Tensor
function Tensor:view(offset, shape, type) end

---A size that is known when its graph runs.
---@class gpu.Dim
---@field name string
---@field max integer

---A number that each run of its graph binds.
---@class gpu.Scalar

---Work that is described once and replayed.
---@class gpu.Graph
---@field device gpu.Device
local Graph = {}

---A tensor that each run binds.
---@param name string
---@param type gpu.Type
---@param shape gpu.GraphShape
---@return gpu.Tensor
function Graph:input(name, type, shape) end

---A tensor that each run returns.
---@param name string
---@param type gpu.Type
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
---@param type gpu.Type
---@param shape gpu.Shape
---@param data gpu.Data
---@return gpu.Tensor
function Graph:const(type, shape, data) end

---A tensor in feature memory.
---@param type gpu.Type
---@param shape gpu.GraphShape
---@param options? {fixed?: boolean, memory_type?: "default"|"p2p", name?: string}
---@return gpu.Tensor
function Graph:temp(type, shape, options) end

---A size that is known at run time.
---@param name string
---@param options {max: integer}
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

---a + b.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.add(a, b) end

---a - b.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.sub(a, b) end

---a * b.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.mul(a, b) end

---a / b, for floats.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.div(a, b) end

---a ^ b.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.pow(a, b) end

---The greater of each pair.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.maximum(a, b) end

---The lesser of each pair.
---@param a gpu.Operand
---@param b gpu.Operand
---@return gpu.Array
function ops.minimum(a, b) end

----x.
---@param x gpu.Array
---@return gpu.Array
function ops.neg(x) end

---|x|.
---@param x gpu.Array
---@return gpu.Array
function ops.abs(x) end

---e ^ x.
---@param x gpu.Array
---@return gpu.Array
function ops.exp(x) end

---The natural logarithm.
---@param x gpu.Array
---@return gpu.Array
function ops.log(x) end

---The square root.
---@param x gpu.Array
---@return gpu.Array
function ops.sqrt(x) end

---The hyperbolic tangent.
---@param x gpu.Array
---@return gpu.Array
function ops.tanh(x) end

---1 / (1 + e ^ -x).
---@param x gpu.Array
---@return gpu.Array
function ops.sigmoid(x) end

---max(x, 0).
---@param x gpu.Array
---@return gpu.Array
function ops.relu(x) end

---x times the normal distribution at x, by erf.
---@param x gpu.Array
---@return gpu.Array
function ops.gelu(x) end

---x * sigmoid(x).
---@param x gpu.Array
---@return gpu.Array
function ops.silu(x) end

---The values as another type.
---@param x gpu.Array
---@param type gpu.Type
---@return gpu.Array
function ops.cast(x, type) end

---The sum, along an axis or of all.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.sum(x, axis) end

---The mean, along an axis or of all.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.mean(x, axis) end

---The greatest, along an axis or of all.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.max(x, axis) end

---The least, along an axis or of all.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.min(x, axis) end

---The i32 index of the greatest, along an axis or of all.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.argmax(x, axis) end

---Running sums. A vector needs no axis.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.cumsum(x, axis) end

---Along an axis, by default the last.
---@param x gpu.Array
---@param axis? integer
---@return gpu.Array
function ops.softmax(x, axis) end

---Along the last axis.
---@param x gpu.Array
---@param w gpu.Array
---@param b gpu.Array
---@param eps? number|gpu.Scalar
---@return gpu.Array
function ops.layer_norm(x, w, b, eps) end

---Along the last axis.
---@param x gpu.Array
---@param w gpu.Array
---@param eps? number|gpu.Scalar
---@return gpu.Array
function ops.rms_norm(x, w, eps) end

---The matrix product; batches broadcast.
---@param a gpu.Array
---@param b gpu.Array
---@param options? {transpose_b?: boolean}
---@return gpu.Array
function ops.matmul(a, b, options) end

---The axes in another order, by default reversed.
---@param x gpu.Array
---@param axes? integer[]
---@return gpu.Array
function ops.transpose(x, axes) end

---NumPy's take, by default along axis 0.
---@param x gpu.Array
---@param indices gpu.Operand
---@param axis? integer
---@return gpu.Array
function ops.gather(x, indices, axis) end

---The arrays joined, by default along axis 0.
---@param list gpu.Array[]
---@param axis? integer
---@return gpu.Array
function ops.concat(list, axis) end

---The k largest along the last axis, and their i32 indices.
---@param x gpu.Array
---@param k integer|gpu.Dim
---@return gpu.Array values
---@return gpu.Array indices
function ops.topk(x, k) end

---@class gpu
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

---Seconds on a monotonic host clock.
---@return number
function gpu.now() end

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
