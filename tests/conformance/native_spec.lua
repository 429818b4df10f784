local gpu = require "gpu"
local support = require "support"
local refused = support.refused

local dev = support.configure()
local here = debug.getinfo(1, "S").source:match("^@?(.-)[^/\\]*$")

local function floats(...) return dev:buffer("f32", select("#", ...), {...}) end

-- Makes and compiles a kernel, or skips the test where its compiler is missing, or on an error of the kind excuse.
local function compiled(spec, excuse)
  local k = gpu.kernel(spec)
  local ok, err = pcall(k.compile, k, dev)
  if not ok and err.kind == "unavailable" then pending("needs a compiler for " .. dev.backend .. ": " .. err) end
  if not ok and excuse and err.kind == excuse then pending(err.message) end
  if not ok then error(err, 0) end
  return k
end

-- Tests a kernel that takes (y, x, a, n) and sets y = a * x, on a stream and in a graph.
local function check_scale(k)
  local x, y = floats(1, 2, 3), floats(0, 0, 0)
  dev:launch(k, 3, y, x, 2, 2)
  dev:launch(k, {grid = 1}, x, x, -1, 3)
  local g = dev:graph()
  g:launch(k, 3, g:output("y", "f32", 3), g:input("x", "f32", 3), g:scalar("a", "f32"), 3)
  g:compile()
  local first, second = dev:run(g, {x = y, a = 0.5}).y, dev:run(g, {x = x, a = 3}).y
  refused("invalid_argument", function() dev:launch(k, 3, y, x, 2) end, "3 arguments", "want 4")
  refused("invalid_argument", function() dev:launch(k, 3, y, x, x, 3) end, "argument 3")
  refused("invalid_argument", function() dev:launch(k, 3, y, x, 2, 0.5) end, "argument 4", "0.5")
  refused("invalid_argument", function() dev:launch(k, {grid = {1, dev.limits.grid[2] + 1}}, y, x, 2, 3) end, ("%d"):format(dev.limits.grid[2]))
  assert.are.same({{2, 4, 0}, {-1, -2, -3}, {1, 2, 0}, {-3, -6, -9}}, {y:read(), x:read(), first:read(), second:read()})
end

-- Tests a kernel that takes {y, x, a} and then one more buffer, all by their addresses, and sets y = a * x + more.
local function check_addresses(k)
  local x, y, more = floats(1, 2, 3), floats(0, 0, 0, 0), floats(10, 20, 30)
  dev:launch(k, 3, {y = y:view(1, 3), x = x, a = 2}, {more})
  assert.are.same({0, 12, 24, 36}, y:read())

  -- Each launch waits for the one before, on another stream, and keeps what was freed.
  local streams, last = {dev:stream(), dev:stream()}, floats(0, 0, 0)
  for i = 1, 20 do
    local following = dev:buffer("f32", 3)
    streams[i % 2 + 1]:launch(k, 3, {following, last, 1}, {x})
    last:free()
    dev:buffer("f32", 3):fill(-1)
    last = following
  end
  assert.are.same({20, 40, 60}, last:read())

  local g = dev:graph()
  local n = g:dim("n", {max = 3})
  local input, between = g:input("x", "f32", n), g:temp("f32", n)
  g:launch(k, 3, {y = g:output("first", "f32", 3), x = more, a = n}, {more})
  g:launch(k, 3, {y = between, x = input, a = g:scalar("a", "f32")}, {more})
  g:launch(k, 3, {g:output("y", "f32", n), between, 1}, {input})
  g:compile()
  more:free()
  local runs = {dev:run(g, {x = x, a = 2}), streams[1]:run(g, {x = last, a = 2}), streams[2]:run(g, {x = last, a = 0})}
  assert.are.same({{40, 80, 120}, {13, 26, 39}, {70, 140, 210}, {30, 60, 90}}, {runs[1].first:read(), runs[1].y:read(), runs[2].y:read(), runs[3].y:read()})

  local readonly = dev:import(x, {readonly = true})
  dev:launch(k, 3, {y, readonly, 1}, {readonly})
  assert.are.same({2, 4, 6, 36}, y:read())
  refused("invalid_argument", function() dev:launch(k, 3, {readonly, x, 1}, {x}) end, "argument 1", "value 1", "read-only")
  refused("invalid_argument", function() dev:launch(k, 3, {y = y, x = dev:buffer("i32", 3), a = 1}, {x}) end, "member x", "i32", "f32")
  refused("invalid_argument", function() dev:launch(k, 3, {y, x, x}, {x}) end, "value 3", "got a buffer f32[3], want a number")
  refused("invalid_argument", function() dev:launch(k, 3, {y, x, 1}, {true}) end, "argument 2", "value 1", "want a buffer or the null pointer")
  refused("invalid_argument", function() dev:launch(k, 3, {y, input, 1}, {x}) end, "a graph's tensor")
  refused("invalid_argument", function() dev:graph():launch(k, 3, {y, x, 1}, {input}) end, "another graph")
  refused("failed_precondition", function() dev:launch(k, 3, {y, x, 1}, {more}) end, "freed")
end

-- Tests a kernel that takes (y, list, n), and gathers the first elements of the list's n buffers.
local function check_long_list(k)
  local values, list, y = dev:arange("f32", 0, 300), {}, dev:buffer("f32", 300)
  for i = 1, #values do list[#values + 1 - i] = values:view(i - 1, 1) end
  local used = dev:memory().used
  dev:launch(k, #list, y, list, #list)
  dev:launch(k, 1, y, {}, 0)
  dev:sync()
  assert.are.equal(used, dev:memory().used)
  assert.are.same(dev:arange("f32", 299, -1, -1):read(), y:read())
  for i = 1, 8193 do list[i] = y end
  refused("invalid_argument", function() dev:launch(k, 1, y, list, 0) end, "8193", "8192")
end

describe("a native kernel", function()
  after_each(support.remove_files)

  it("of several sources takes one order of arguments", function()
    requires("cuda", "vulkan")
    local k = compiled{file = {"native/scale.cu", "native/scale.comp"}, params = {"y", "x", "a", "n"}}
    check_scale(k)
    local x, raw = floats(1, 2), dev:alloc(8)
    refused("invalid_argument", function() dev:launch(k, 2, dev:buffer("i32", 2), x, 2, 2) end, "(y)", "i32", "f32")
    refused("invalid_argument", function() dev:launch(k, 2, 0, x, 2, 2) end, "(y)", "buffer")
    refused("invalid_argument", function() dev:launch(k, 2, x, x, 2, 2 ^ 31) end, "(n)", "2147483648")
    refused("invalid_argument", function() dev:launch(k, 1, raw:view(1, 4), x, 2, 1) end, "(y)", "aligned")
    local readonly = dev:import(x, {readonly = true})
    refused("invalid_argument", function() dev:launch(k, 2, readonly, x, 2, 2) end, "read-only")
    dev:launch(k, 2, raw, readonly, 2, 2)
    assert.are.same({2, 4}, raw:view(0, 2, "f32"):read())
  end)

  it("needs no compiler as PTX or SPIR-V, in a file or a string", function()
    requires("cuda", "vulkan")
    check_scale(gpu.kernel{file = {"native/scale.ptx", "native/scale.spv"}})
    check_scale(gpu.kernel{ptx = support.read_file(here .. "native/scale.ptx"), spirv = support.read_file(here .. "native/scale.spv")})
  end)

  it("writes each buffer, unless its code or its signature says otherwise", function()
    requires("cuda")
    local x, y = dev:import(floats(1), {readonly = true}), floats(0)
    refused("invalid_argument", function() dev:launch(gpu.kernel{file = "native/scale.ptx"}, 1, y, x, 2, 1) end, "read-only")
    dev:launch(gpu.kernel{file = "native/scale.ptx", signature = "f32[], const f32[], f32, i32"}, 1, y, x, 2, 1)
    assert.are.equal(2, y:get(0))
  end)

  it("is unsupported on a device that has no source", function()
    local k = gpu.kernel{file = dev.backend == "cuda" and "native/scale.spv" or "native/scale.ptx"}
    refused("unsupported", function() k:compile(dev) end, dev.backend,
      dev.backend == "cuda" and "--backend vulkan" or "--backend cuda")
    refused("unsupported", function() dev:launch(k, 1, floats(1), floats(1), 1, 1) end, dev.backend)
  end)

  it("that is cut off never reaches the driver", function()
    requires("cuda", "vulkan")
    local key, code = "spirv", support.read_file(here .. "native/scale.spv")
    if dev.backend == "cuda" then key, code = "ptx", support.read_file(here .. "native/scale.ptx"):match("^(.*})") end
    for length = 3, #code - 1, dev.backend == "cuda" and 199 or 1 do
      local ok, err = pcall(function() gpu.kernel{[key] = code:sub(1, length)}:compile(dev) end)
      assert(not ok and err.kind == "compile", length .. " bytes: " .. tostring(err))
    end
  end)

  it("needs a source that can be read, and known options", function()
    refused("invalid_argument", function() gpu.kernel{} end, "source")
    refused("invalid_argument", function() gpu.kernel{file = "native/none.cu"} end, "none.cu")
    refused("invalid_argument", function() gpu.kernel{file = "support.lua"} end, "support.lua", ".spv")
    refused("invalid_argument", function() gpu.kernel{file = "native/scale.cu", define = {}} end, "defines")
  end)

  describe("under CUDA", function()
    before_each(function() requires("cuda") end)

    it("is a cubin", function()
      local files = {}
      for _, architecture in ipairs{"sm_75", "sm_80", "sm_90", "sm_100", "sm_120"} do
        local file = support.path(".cubin")
        local command = ("ptxas -arch=%s '%snative/scale.ptx' -o '%s' 2>/dev/null"):format(architecture, here, file)
        if os.execute(command) == 0 then files[#files + 1] = file end
      end
      if #files == 0 then pending("needs ptxas on PATH") end
      check_scale(gpu.kernel{file = files, signature = "f32[], const f32[], f32, i32"})
      local cut = support.write_file(".cubin", support.read_file(files[1]):sub(1, 500))
      refused("compile", function() gpu.kernel{file = cut}:compile(dev) end)
    end)

    it("is an instance of a template", function()
      local source = [[
        namespace demo {
        template <typename T, int Step> __global__ void count(T *out, T first) { out[threadIdx.x] = first + Step * (T)threadIdx.x; }
        }]]
      local doubles, shorts = dev:buffer("f64", 3), dev:buffer("i16", 3)
      dev:launch(compiled{cuda = source, entry = "demo::count<double, 2>", block = 3}, 3, doubles, 0.5)
      local k = compiled{cuda = source, entry = "demo::count<short, 10>", block = 3}
      dev:launch(k, 3, shorts, -5)
      refused("invalid_argument", function() dev:launch(k, 3, shorts, 40000) end, "40000", "32767")
      assert.are.same({{0.5, 2.5, 4.5}, {-5, 5, 15}}, {doubles:read(), shorts:read()})
    end)

    it("takes structs, vectors and booleans by value", function()
      local k = compiled{block = 1, cuda = [[
        struct Mixed { signed char tag; double weight; int steps[2]; };
        __global__ void spread(double *out, Mixed m, float2 v, bool flag, long long wide) {
          out[0] = m.tag, out[1] = m.weight, out[2] = m.steps[1], out[3] = v.y, out[4] = flag, out[5] = wide;
        }]]}
      local named, listed = dev:buffer("f64", 6), dev:buffer("f64", 6)
      dev:launch(k, 1, named, {tag = -1, weight = 0.25, steps = {2, 3}}, {4, 5}, true, -2 ^ 40)
      dev:launch(k, 1, listed, {-1, 0.25, {2, 3}}, floats(4, 5):bytes(), true, -2 ^ 40)
      refused("invalid_argument", function() dev:launch(k, 1, named, {1, 2}, {4, 5}, true, 0) end, "(m)")
      assert.are.same({{-1, 0.25, 3, 5, 1, -2 ^ 40}, named:read()}, {named:read(), listed:read()})
    end)

    it("takes the null pointer, alone and as a member", function()
      local k = compiled{block = 1, cuda = [[
        struct Extra { const float *bias; float gain; };
        __global__ void nulls(float *out, const float *maybe, Extra e) { out[0] = !maybe, out[1] = !e.bias, out[2] = e.gain; }]]}
      local with, without = floats(0, 0, 0), floats(0, 0, 0)
      dev:launch(k, 1, with, floats(1), {gpu.null, 2})
      dev:launch(k, 1, without, gpu.null, {bias = gpu.null, gain = 3})
      assert.are.same({{0, 1, 2}, {1, 1, 3}}, {with:read(), without:read()})
    end)

    it("takes buffers in a struct, and in an array of pointers", function()
      check_addresses(compiled{block = 3, cuda = [[
        struct Job { float *y; const float *x; float a; };
        __global__ void k(Job job, const float *const *more) { job.y[threadIdx.x] = job.a * job.x[threadIdx.x] + more[0][threadIdx.x]; }]]})
      local k, y = compiled{block = 2, cuda = [[
        struct Job { float *y; float a; };
        __global__ void k(const Job *jobs, int step) { *jobs[step * threadIdx.x].y = jobs[step * threadIdx.x].a; }]]}, floats(0, 0, 0)
      dev:launch(k, 2, {{y, 1}, {y = y:view(1, 1), a = 2}}, 1)
      dev:launch(k, 2, {y = y:view(2, 1), a = 3}, 0)
      assert.are.same({1, 2, 3}, y:read())
      check_long_list(compiled{block = 1, cuda = "__global__ void k(float *y, float **list, int n) { if (blockIdx.x < n) y[blockIdx.x] = *list[blockIdx.x]; }"})
    end)

    it("that synchronizes its grid is launched cooperatively, or refused", function()
      local cuda = [[
        #include <cooperative_groups.h>
        __global__ void turn(int *x, char by, int *y) {
          if (threadIdx.x == 0) x[blockIdx.x] = blockIdx.x + by;
          cooperative_groups::this_grid().sync();
          if (threadIdx.x == 0) y[blockIdx.x] = x[gridDim.x - 1 - blockIdx.x];
        }]]
      local k = compiled{cuda = cuda, cooperative = true, params = {"y", "x", "by"}}
      refused("unsupported", function() gpu.kernel{cuda = cuda}:compile(dev) end, "cooperative = true")
      local most = k:info(dev).groups
      local x, y, g = dev:buffer("i32", most), dev:buffer("i32", most), dev:graph()
      dev:launch(k, {grid = most}, y, x, 1)
      assert.are.same({most, 1}, {y:get(0), y:get(most - 1)})
      refused("invalid_argument", function() dev:launch(k, {grid = most + 1}, y, x, 1) end, "at most " .. most)
      local between = g:temp("i32", most)
      g:launch(k, {grid = most}, between, x, g:scalar("by", "i32"))
      g:output("y", between * 2)
      g:compile()
      for by = 2, 3 do assert.are.equal(2 * (most - 1 + by), dev:run(g, {by = by}).y:get(0)) end
    end)

    it("has clusters, from its option or its code", function()
      local cuda = [[
        #include <cooperative_groups.h>
        __global__ void SIZE turn(int *y, int by) {
          __shared__ int own;
          auto cluster = cooperative_groups::this_cluster();
          own = blockIdx.x + by;
          cluster.sync();
          y[blockIdx.x] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
          cluster.sync();
        }]]
      local ok, err = pcall(compiled, {cuda = "__global__ void k() {}", cluster = 2})
      if not ok and err.kind == "unsupported" then pending(err.message) end
      for _, spec in ipairs{{cluster = 2, defines = {SIZE = ""}}, {defines = {SIZE = "__cluster_dims__(2, 1, 1)"}}} do
        spec.cuda, spec.block = cuda, 1
        local k, y, g = compiled(spec), dev:buffer("i32", 4), dev:graph()
        dev:launch(k, {grid = 4}, y, 0)
        g:launch(k, {grid = 4}, g:output("y", "i32", 4), g:scalar("by", "i32"))
        g:compile()
        assert.are.same({{1, 0, 3, 2}, {2, 1, 4, 3}, {3, 2, 5, 4}}, {y:read(), dev:run(g, {by = 1}).y:read(), dev:run(g, {by = 2}).y:read()})
        refused("invalid_argument", function() dev:launch(k, {grid = 3}, y, 0) end, "whole clusters")
      end
    end)

    it("has its own values in __constant__ and __device__ variables", function()
      local cuda = "__constant__ float mask[3]; __device__ int gain;\n__global__ void k(float *y) { y[threadIdx.x] = gain * mask[threadIdx.x]; }"
      local first = compiled{cuda = cuda, block = 3, constants = {mask = {1, 2, 3}, gain = 2}}
      local second = compiled{cuda = cuda, block = 3, constants = {mask = floats(4, 5, 6):bytes(), gain = -1}}
      local x, y = floats(0, 0, 0), floats(0, 0, 0)
      dev:launch(first, 3, x)
      dev:launch(second, 3, y)
      assert.are.same({{2, 4, 6}, {-4, -5, -6}}, {x:read(), y:read()})
      local ptx = gpu.kernel{cuda = cuda}:source("ptx")
      dev:launch(gpu.kernel{ptx = ptx, block = 3, constants = {mask = y:bytes(), gain = -2}}, 3, x)
      assert.are.same({8, 10, 12}, x:read())
    end)

    it("has dynamic shared memory, up to the device's limit", function()
      local k = compiled{cuda = [[
        __global__ void reverse(float *x, int last) {
          extern __shared__ float tile[];
          tile[last - threadIdx.x] = x[threadIdx.x];
          __syncthreads();
          x[threadIdx.x] = tile[last - (blockDim.x - 1) + threadIdx.x];
        }]]}
      local x, most = floats(1, 2, 3, 4), dev.limits.shared
      local g = dev:graph()
      g:launch(k, {grid = 1, block = 2, shared = most}, x, most / 4 - 1)
      g:compile()
      dev:launch(k, {grid = 1, block = 4, shared = 16}, x, 3)
      dev:launch(k, {grid = 1, block = 3, shared = most}, x, most / 4 - 1)
      dev:run(g)
      refused("invalid_argument", function() dev:launch(k, {grid = 1, block = 4, shared = most + 1}, x, 3) end, most + 1, most)
      assert.are.same({3, 2, 4, 1}, x:read())
    end)

    it("has defines, includes and flags", function()
      local source = '#include "included.h"\n__global__ void set(int *out) { *out = INCLUDED + DEFINED + FLAGGED; }'
      local out = dev:buffer("i32", 2)
      for i = 0, 1 do
        dev:launch(compiled{cuda = source, include = "native/include", defines = {DEFINED = i}, flags = {"-DFLAGGED=100"}}, 1, out:view(i, 1))
      end
      assert.are.same({140, 141}, out:read())
    end)

    it("that does not compile has the compiler's message, and one of several needs an entry", function()
      local two = "__global__ void first() {}\n__global__ void second() {}"
      dev:launch(compiled{cuda = two, entry = "second"}, 1)
      refused("invalid_argument", function() gpu.kernel{cuda = two}:compile(dev) end, "first", "second")
      refused("compile", function() gpu.kernel{cuda = "__global__ void bad() {\n  misspelt = 1;\n}"}:compile(dev) end, "misspelt", "(2)")
    end)
  end)

  describe("under Vulkan", function()
    before_each(function() requires("vulkan") end)

    it("takes the null pointer for an address, and not for a binding", function()
      requires("i64")
      local k = compiled{glsl = [[
        #version 450
        #extension GL_ARB_gpu_shader_int64 : require
        layout(binding = 0) buffer Out { float values[]; };
        layout(push_constant) uniform Push { uint64_t address; float gain; };
        void main() { values[0] = address == 0 ? gain : -gain; }]]}
      local direct, g = floats(0), dev:graph()
      dev:launch(k, 1, direct, gpu.null, 2)
      g:launch(k, 1, g:output("y", "f32", 1), gpu.null, 3)
      assert.are.same({{2}, {3}}, {direct:read(), dev:run(g:compile(), {}).y:read()})
      refused("invalid_argument", function() dev:launch(k, 1, gpu.null, 0, 2) end, "got the null pointer, want a buffer")
      refused("invalid_argument", function() dev:launch(k, 1, direct, 0, gpu.null) end, "got the null pointer, want a number")
    end)

    describe("with buffer references", function()
      local head = [[
        #version 460
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference, buffer_reference_align = 4) buffer Out { float at[]; };
        layout(buffer_reference, buffer_reference_align = 4) readonly buffer In { float at[]; };
        struct Job { Out y; In x; float a; };
      ]]
      local function shader(declarations, body)
        return compiled({glsl = head .. declarations .. "void main() { uint i = gl_LocalInvocationID.x; " .. body .. "}"}, "unsupported")
      end

      it("takes buffers in push constants and uniform blocks", function()
        local three, body = "layout(local_size_x = 3) in;", "job.y.at[i] = job.a * job.x.at[i] + more[0].at[i];"
        check_addresses(shader(three .. "layout(push_constant) uniform P { Job job; In more[1]; };", body))
        check_addresses(shader(three .. "layout(binding = 0) uniform U { Out y; In x; float a; } job; layout(binding = 1) uniform L { In more; };",
          (body:gsub("more%[0%]", "more"))))
      end)

      it("takes a list of them for a buffer", function()
        local buffers = "layout(binding = 0) buffer Y { float y[]; }; layout(binding = 1) buffer L { In list[]; };"
        check_long_list(shader(buffers .. "layout(push_constant) uniform P { int n; };",
          "i = gl_WorkGroupID.x; if (i < n) y[i] = list[i].at[0];"))
      end)

      it("takes a buffer for a push constant of its own", function()
        local k, y, g = shader("layout(push_constant) uniform P { Out y; In x; };", "y.at[0] = x.at[1];"), floats(0), dev:graph()
        dev:launch(k, 1, y, floats(1, 2))
        g:launch(k, 1, g:output("y", "f32", 1), g:input("x", "f32", 2))
        g:compile()
        assert.are.same({2, 4, 6}, {y:get(0), dev:run(g, {x = floats(3, 4)}).y:get(0), dev:run(g, {x = floats(5, 6)}).y:get(0)})
      end)
    end)

    it("takes a table for a uniform block", function()
      local k = compiled{glsl = [[
        #version 450
        layout(binding = 0) uniform Settings { float gain; vec3 shift; float weights[20]; bool flip; mat2 m; };
        layout(binding = 1) buffer Out { float y[5]; };
        void main() { y = float[5](gain, shift.z, weights[19], float(flip), m[1][0]); }]]}
      local weights, ys, g = {}, {}, dev:graph()
      for i = 1, 20 do weights[i] = i end
      for i = 1, 3 do
        ys[i] = dev:buffer("f32", 5)
        dev:launch(k, 1, {gain = i, shift = {1, 2, 3}, weights = weights, flip = 1, m = {1, 2, 3, 4}}, ys[i])
      end
      g:launch(k, 1, {g:scalar("gain", "f32"), {1, 2, 3}, weights, 1, {{1, 2}, {3, 4}}}, g:output("y", "f32", 5))
      g:compile()
      for i = 4, 6 do ys[i] = dev:run(g, {gain = i}).y end
      for i, y in ipairs(ys) do assert.are.same({i, 3, 20, 1, 3}, y:read()) end
      refused("invalid_argument", function() dev:launch(k, 1, {gian = 1}, ys[1]) end, "Settings", "gian", '"gain"')
      refused("invalid_argument", function() dev:launch(k, 1, 1, ys[1]) end, "want a buffer, or a table")
    end)

    it("gets the size of subgroup that it asks for, or is refused", function()
      requires("subgroups")
      local glsl, given = [[
        #version 450
        #extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Out { float size; };
        void main() { size = gl_SubgroupSize; }]], 0
      for _, size in ipairs{1, 4, 8, 16, 32, 64} do
        local out = floats(0)
        local ok, err = pcall(dev.launch, dev, gpu.kernel{glsl = glsl, subgroup = size}, 64, out)
        if not ok and err.kind == "unavailable" then pending(err.message) end
        assert.are.equal(ok and size or "unsupported", ok and out:get(0) or err.kind)
        given = given + (ok and 1 or 0)
      end
      assert.is_true(given > 0 and given < 6)
    end)

    it("has specialization constants, by id and by name", function()
      local glsl = [[
        #version 450
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const int STEP = 1;
        layout(constant_id = 2) const float FIRST = 0.0;
        layout(constant_id = 3) const bool NEGATE = false;
        layout(binding = 0) buffer Out { float values[]; };
        void main() {
          float v = FIRST + float(STEP * int(gl_LocalInvocationID.x));
          values[gl_GlobalInvocationID.x] = NEGATE ? -v : v;
        }]]
      local out = floats(0, 0, 0, 0)
      dev:launch(compiled{glsl = glsl, constants = {[0] = 2, STEP = 10, [2] = 0.5, NEGATE = true}}, 3, out)
      assert.are.same({-0.5, -10.5, -0.5, -10.5}, out:read())
      dev:launch(compiled{glsl = glsl, block = 4}, 1, out)
      assert.are.same({0, 1, 2, 3}, out:read())
      refused("invalid_argument", function() compiled{glsl = glsl, constants = {STEPS = 1}} end, "STEPS", '"STEP"')
      refused("invalid_argument", function() compiled{glsl = glsl, constants = {STEP = 0.5}} end, "STEP", "0.5")
    end)

    it("takes push constants as tables, or as bytes", function()
      local k = compiled{glsl = [[
        #version 450
        layout(local_size_x = 1) in;
        struct Pair { float low, high; };
        layout(binding = 0) buffer Out { float values[5]; };
        layout(push_constant) uniform Push { vec2 v; mat2 m; float list[2]; Pair pair; float last; };
        void main() { values = float[5](v.y, m[1][0], list[1], pair.high, last); }]]}
      local out, block = dev:buffer("f32", 5), floats(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11):bytes()
      for _, args in ipairs{{{1, 2}, {{3, 4}, {5, 6}}, {7, 8}, {low = 9, high = 10}, 11}, {block}, {block .. "\0\0\0\0"}} do
        out:fill(0)
        dev:launch(k, 1, out, unpack(args))
        assert.are.same({2, 5, 8, 10, 11}, out:read())
      end
      refused("invalid_argument", function() dev:launch(k, 1, out, block:sub(1, 40)) end, "40", "44")
      refused("invalid_argument", function() dev:launch(k, 1, out, ("1024"):rep(11)) end, "tonumber")
      refused("invalid_argument", function() dev:launch(k, 1, out, {1, 2, 3}, {3, 4, 5, 6}, {7, 8}, {9, 10}, 11) end, "(v)", "3", "2")
      refused("invalid_argument", function() dev:launch(k, 1, out:view(0, 4), block) end, "16", "20")
    end)

    it("takes its buffers by set and binding, uniform or not, used or not", function()
      local k = compiled{glsl = [[
        #version 450
        layout(local_size_x = 2) in;
        layout(set = 2, binding = 0) buffer Out { float y[]; };
        layout(set = 0, binding = 7) buffer Unused { int unused[]; };
        layout(set = 0, binding = 3) readonly buffer In { float x[]; };
        layout(set = 1, binding = 0) uniform Mixed { float scale; uint offset; };
        void main() { y[gl_LocalInvocationID.x] = scale * x[gl_LocalInvocationID.x] + float(offset); }]]}
      local mixed, ys = dev:buffer("i32", 2, {0, 5}), {}
      for i = 1, 3 do
        ys[i] = floats(0, 0)
        mixed:view(0, 1, "f32"):fill(i)
        dev:launch(k, 2, floats(1, 2), dev:buffer("i32", 1), mixed, ys[i])
      end
      for i, y in ipairs(ys) do assert.are.same({i + 5, 2 * i + 5}, y:read()) end
    end)

    it("has defines and includes, and the compiler's message", function()
      local glsl = '#version 450\n#include "included.h"\nlayout(binding = 0) buffer Out { int value; };\nvoid main() { value = INCLUDED + DEFINED; }'
      local out = dev:buffer("i32", 1)
      for i = 1, 2 do
        dev:launch(compiled{glsl = glsl, include = {"native/include"}, defines = {DEFINED = i}}, 1, out)
        assert.are.equal(40 + i, out:get(0))
      end
      refused("compile", function() compiled{glsl = glsl, include = "native/include"} end, "DEFINED", ":4")
    end)

    it("is held to the device's limits and its own block", function()
      local k, x = gpu.kernel{file = "native/scale.spv"}, dev:buffer("f32", 128)
      refused("invalid_argument", function() dev:launch(k, {grid = 1, block = 32}, x, x, 1, 1) end, "32", "64")
      refused("unsupported", function() dev:launch(k, {grid = 1, shared = 16}, x, x, 1, 1) end, "shared")
      local alignment = dev.limits.binding_alignment
      if alignment > 4 then refused("invalid_argument", function() dev:launch(k, 1, x:view(1, 1), x, 1, 1) end, alignment) end
    end)
  end)
end)

describe("a shader's loop", function()
  requires("vulkan")

  it("takes all its turns, or is a fault where the driver cuts it", function()
    local k = compiled{name = "count", glsl = [[#version 450
      layout(local_size_x = 1) in;
      layout(binding = 0) buffer Y { float y[]; };
      layout(push_constant) uniform P { int n; };
      void main() { while (true) { y[0] += y[1]; if (y[0] == n) return; } }]]}
    local g = dev:graph()
    g:launch(k, 1, g:input("y", "f32", 2), g:scalar("n", "i32"))
    g:compile()
    for _, run in ipairs{function(y, n) dev:launch(k, 1, y, n) end, function(y, n) dev:run(g, {y = y, n = n}) end} do
      for _, n in ipairs{60000, 90000, 3} do
        local y = floats(0, 1)
        run(y, n)
        local ok, got = pcall(y.get, y, 0)
        if ok or n < 65535 or dev.kind ~= "software" then
          assert.are.equal(n, got)
        else
          refused("kernel_fault", function() error(got, 0) end, "count", "cut a loop short")
        end
      end
    end
  end)
end)
