local gpu = require "gpu"
local support = require "support"
local refused, list = support.refused, support.list

local dev = support.configure()

-- Returns a buffer whose element at (r, c) is f(r, c).
local function matrix(rows, columns, f)
  return dev:buffer("f32", {rows, columns}, list(rows * columns, function(i) return f(math.floor(i / columns), i % columns) end))
end

-- Runs one group of fn(y, x), and compares y with want(r, c).
local function gives(rows, columns, x, fn, want)
  local y = matrix(rows, columns, function() return -1 end)
  dev:launch(gpu.kernel("f32[][], const f32[][]", fn), {grid = 1}, y, x)
  assert.are.same(matrix(rows, columns, want):read(), y:read())
end

describe("a tile", function()
  local x
  setup(function() x = matrix(10, 20, function(r, c) return 20 * r + c end) end)

  it("is padded where it lies outside, and stored only inside", function()
    gives(20, 20, x, function(y, a) tile.store(y, 6, -2, tile.load(a, -1, 8, 16, 16, 7)) end, function(r, c)
      if r < 6 or c >= 14 then return -1 end
      return (r >= 7 and r < 17 and c < 10) and 20 * (r - 7) + c + 10 or 7
    end)
  end)

  it("is multiplied, transposed and added to", function()
    gives(10, 10, x, function(y, a)
      local t = tile.load(a, 0, 0, 16, 32)
      tile.store(y, 0, 0, tile.dot(t, tile.transpose(t), tile.full("f32", 16, 16, 5)))
    end, function(r, c)
      local sum = 5
      for k = 0, 19 do sum = sum + (20 * r + k) * (20 * c + k) end
      return sum
    end)
  end)

  it("is reduced along an axis, which then broadcasts", function()
    gives(10, 20, x, function(y, a)
      local t = tile.load(a, 0, 0, 16, 32)
      tile.store(y, 0, 0, tile.max(t, 1) - t + 2 * tile.sum(t, 0) + tile.min(tile.min(t + 3, 0), 1))
    end, function(_, c) return 19 - c + 2 * (900 + 10 * c) + 3 end)
  end)

  it("is mapped with its place, with other tiles, and with a buffer", function()
    gives(10, 16, x, function(y, a)
      local t = tile.load(a, 0, 0, 16, 16)
      tile.store(y, 0, 0, tile.map(t, math.sqrt(t * t), function(u, v, r, c) return c <= r and u + v or a[0][c] end))
    end, function(r, c) return c <= r and 2 * (20 * r + c) or c end)
  end)

  it("sees what single threads and other tiles stored before it", function()
    gives(32, 16, x, function(y, _)
      for i = local_id(), 255, group_size() do y[idiv(i, 16)][i % 16] = i end
      tile.store(y, 16, 0, tile.transpose(tile.load(y, 0, 0, 16, 16)))
      tile.store(y, 0, 0, tile.load(y, 16, 0, 16, 16) + 1)
    end, function(r, c) return 16 * c + r % 16 + (r < 16 and 1 or 0) end)
  end)

  it("comes from an empty buffer as padding", function()
    gives(2, 2, dev:buffer("f32", {0, 8}), function(y, a) tile.store(y, 0, 0, tile.load(a, 0, 0, 16, 16, 4)) end, function() return 4 end)
  end)

  it("is a fault in a part that its buffer lacks", function()
    local k = gpu.kernel("f32[][][], i32", function(y, i) tile.store(y[i], 0, 0, tile.full("f32", 16, 16, 1)) end)
    local y = dev:buffer("f32", {2, 4, 4})
    dev:launch(k, {grid = 1}, y, 2)
    refused("kernel_fault", function() dev:sync() end, "index 2")
    assert.are.same(support.repeated(32, 0), y:read())
  end)

  it("is nil to a test until its local gets one, and so is a part", function()
    local function scaled(y, a)
      local scale, row
      if #a > 5 then scale, row = tile.full("f32", 16, 16, 3), a[1] end
      local t = tile.full("f32", 16, 16, row and row[0] or 2)
      if scale then t = t * scale end
      tile.store(y, 0, 0, t)
    end
    gives(2, 2, x, scaled, function() return 60 end)
    gives(2, 2, matrix(2, 2, function() return 9 end), scaled, function() return 2 end)
  end)

  it("that two groups store in one place is a race to the sanitizer, which names the buffer", function()
    if os.getenv("GORUN_SANITIZE") ~= "true" then pending("only the sanitizer sees races") end
    local k = gpu.kernel("f32[][]", function(out) tile.store(out, 0, 0, tile.full("f32", 16, 16, group_id())) end)
    dev:launch(k, {grid = 2}, dev:buffer("f32", {4, 4}))
    refused("kernel_fault", function() dev:sync() end, "race on out[")
  end)

  it("runs in a graph", function()
    local g, y = dev:graph(), dev:buffer("f32", {10, 20})
    g:launch(gpu.kernel("f32[][], const f32[][]", function(out, a)
      tile.store(out, 0, 16 * group_id(), 2 * tile.load(a, 0, 16 * group_id(), 16, 16))
    end), {grid = 2}, y, x)
    g:compile()
    dev:stream():run(g)
    assert.are.same(list(200, function(i) return 2 * i end), y:read())
  end)
end)

describe("a kernel with tiles is refused", function()
  local function full(rows, columns, dtype) return tile.full(dtype or "f32", rows, columns, 1) end
  for _, case in ipairs{
    {"a side that is no power of two", function(_, _) full(24, 16) end, "24 rows", "use 32"},
    {"too many elements", function(_, _) full(512, 256) end, "f32[512, 256]", "smaller tiles"},
    {"factors of unlike depth", function(_, _) tile.dot(full(16, 32), full(16, 32)) end, "f32[16, 32] and f32[16, 32]", "tile.transpose"},
    {"factors of two types", function(_, _) tile.dot(full(16, 16), full(16, 16, "f16")) end, "f32[16, 16] and f16[16, 16]", "tile.cast"},
    {"a sum of another shape", function(_, _) tile.dot(full(16, 16), full(16, 16), full(16, 32)) end, "f32[16, 16]", "f32[16, 32]", "tile.full"},
    {"shapes that do not broadcast", function(_, _) return full(16, 32) + full(32, 32) end, "f32[16, 32] and f32[32, 32]"},
    {"bytes with and without a sign", function(_, _) tile.dot(full(16, 16, "u8"), full(16, 16, "i8")) end, 'tile.cast(t, "f32")'},
    {"halves by bytes", function(_, _) tile.dot(full(16, 16, "f16"), full(16, 16, "i8")) end, 'tile.cast(t, "f16")'},
    {"a flat buffer", function(_, flat) tile.load(flat, 0, 0, 16, 16) end, "two axes", "i32[][]", "view"},
    {"a row", function(y, _) tile.load(y[0], 0, 0, 1, 16) end, "two axes", "1 row"},
    {"a shared array", function(_, _) tile.load(shared("f32", 16), 0, 0, 1, 16) end, "two axes", "tile.map"},
    {"a comparison", function(_, flat) if full(16, 16) == 1 then flat[0] = 1 end end, "f32[16, 16]", "tile.map"},
    {"one element as a number", function(y, _) y[0][0] = tile.sum(full(1, 16), 1) end, "f32[1, 1]", "tile.store"},
    {"an atomic", function(y, _) atomic_add(y[0], 0, full(1, 1)) end, "takes no tile", "its own part"},
    {"a reduction of two", function(_, _) tile.max(full(16, 16), full(16, 16)) end, "math.max(a, b)"},
    {"a function before its tile", function(_, _) tile.map(math.exp, full(16, 16)) end, "last argument"},
    {"a name of math's", function(_, _) tile.exp(full(16, 16)) end, "math.exp takes a tile"}, -- luacheck: ignore 143
    {"an unknown name", function(_, _) tile.zeros("f32", 16, 16) end, "cast, dot, full"}, -- luacheck: ignore 143
    {"a sum that starts as a number", function(y, _)
      local sum = 0
      for _ = 1, #y do sum = sum + full(16, 32) end
    end, 'tile.full("f32", 16, 32, 0)'},
    {"a shape that varies", function(y, flat)
      local t = full(16, 16)
      if #flat > 1 then t = full(16, 32) end
      tile.store(y, 0, 0, t)
    end, "f32[16, 32]", "f32[16, 16]"},
    {"an operation that part of a group misses", function(y, _)
      if local_id() == 0 then tile.store(y, 0, 0, full(16, 16)) end
    end, "part of a group may miss"},
    {"a place that differs between threads", function(y, _) tile.store(y, local_id(), 0, full(16, 16)) end, "may differ between the threads"},
    {"a map that writes", function(y, flat)
      tile.store(y, 0, 0, tile.map(full(16, 16), function(v) flat[0] = 1 return v end))
    end, "cannot write to 'flat'"},
  } do
    it("for " .. case[1], function()
      local err = refused("compile", function() gpu.kernel("f32[][], i32[]", case[2]) end)
      support.contains(err.message:match("[^\n]*"), unpack(case, 3)) -- the next line quotes this file
    end)
  end

  it("for a tile that its block cannot hold", function()
    local k = gpu.kernel("f32[][]", function(y) tile.store(y, 0, 0, full(256, 256)) end, {block = 1})
    refused("unsupported", function() k:compile(dev) end, "f32[256, 256]", "a larger block")
  end)
end)
