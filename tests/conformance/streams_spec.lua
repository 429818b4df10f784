local gpu = require "gpu"
local support = require "support"
local affine, accumulate, delay, refused, repeated = support.affine, support.accumulate, support.delay, support.refused, support.repeated

local dev, neighbour = support.configure{virtual_per_physical = 2}

-- Returns how much each of the stream's counters rises during fn.
local function counted(s, fn)
  dev:sync()
  local before = s:stats()
  fn()
  local after = s:stats()
  for name in pairs(after) do after[name] = after[name] - before[name] end
  return after
end

describe("a stream", function()
  it("starts idle, in the mode that was asked for", function()
    local s, asked = dev:stream(), os.getenv("GORUN_VULKAN_MODE")
    assert.are.same({launches = 0, barriers = 0, submits = 0, host_waits = 0}, s:stats())
    assert(s:done() and (s.mode == "immediate" or s.mode == "deferred"))
    if dev.backend == "vulkan" and (asked == "immediate" or asked == "deferred") then assert.are.equal(asked, s.mode) end
  end)

  it("returns from a launch before it has run", function()
    local s = dev:stream()
    support.while_busy(s, function() return not s:done() end)
    assert(s:done())
  end)

  it("runs its work in order", function()
    local s, x, want = dev:stream(), dev:buffer("i32", 300), 0
    for i = 1, 500 do
      s:launch(affine, #x, x, x, 3, i)
      want = (3 * want + i + 2 ^ 31) % 2 ^ 32 - 2 ^ 31
    end
    assert.are.same(repeated(300, want), x:read())
  end)

  it("submits what is pending when asked whether it is done", function()
    local s, x = dev:stream(), dev:buffer("i32", 1)
    local stats = counted(s, function()
      s:launch(accumulate, 1, x, x)
      repeat until s:done()
    end)
    assert.are.same({1, 0}, {stats.launches, stats.host_waits})
  end)

  it("submits what is pending for an event, and for another stream that needs it", function()
    requires("vulkan")
    local s, other, x = dev:stream(), dev:stream(), dev:buffer("i32", 1)
    for _, need in ipairs{function() s:record() end, function() other:launch(accumulate, 1, x, x) end} do
      s:launch(accumulate, 1, x, x)
      dev:sync()
      local before = s:stats().submits
      s:launch(accumulate, 1, x, x)
      need()
      assert(s:stats().submits > before)
    end
  end)

  it("does not wait on the host for other buffers or scalars, and submits batches as they fill", function()
    local s, x = dev:stream(), dev:buffer("i32", 1, {1})
    local ys = support.list(900, function() return dev:buffer("i32", 1) end)
    local stats = counted(s, function()
      for i, y in ipairs(ys) do s:launch(affine, 1, y, x, i, 0) end
    end)
    assert.are.same({900, 0, 0}, {stats.launches, stats.host_waits, stats.barriers})
    assert(stats.submits > 0)
    for i = 1, #ys, 29 do assert.are.equal(i, ys[i]:get(0)) end
  end)

  it("adds a barrier only between commands that conflict", function()
    local s, x, y, z = dev:stream(), dev:buffer("i32", 4), dev:buffer("i32", 4), dev:buffer("i32", 4)
    local function barriers(first, second)
      s:sync()
      return counted(s, function()
        delay(s, 1)
        s:launch(accumulate, 4, unpack(first))
        s:launch(accumulate, 4, unpack(second))
      end).barriers
    end
    local base = barriers({x, x}, {y, y})
    assert.are.equal(base, barriers({y, x}, {z, x}))
    for _, second in ipairs{{z, y}, {x, z}, {y, z}} do assert.are.equal(base + 1, barriers({y, x}, second)) end
  end)

  it("times out of a wait, and its work goes on", function()
    local s, x, launches = dev:stream(), dev:buffer("i32", 1), 0
    support.while_busy(s, function()
      s:launch(affine, 1, x, x, 1, 1)
      launches = launches + 1
      local ok, err = pcall(s.sync, s, 1e-6)
      assert(ok or err.kind == "timeout", tostring(err))
      return not ok
    end)
    s:sync(0)
    s:sync(math.huge)
    assert.are.equal(launches, x:get(0))
  end)

  it("is among those that dev:sync waits for", function()
    local a, b = dev:stream(), dev:stream()
    delay(a)
    delay(b)
    dev:sync()
    assert(a:done() and b:done())
  end)
end)

describe("commands on different streams", function()
  local slow, fast, x, y
  before_each(function()
    slow, fast, x, y = dev:stream(), dev:stream(), dev:buffer("i32", 4, {1, 2, 3, 4}), dev:buffer("i32", 4)
    dev:sync()
    delay(slow)
  end)

  it("read after a write", function()
    slow:launch(affine, 4, x, x, 10, 0)
    fast:copy(y, x)
    assert.are.same({10, 20, 30, 40}, y:read())
  end)

  it("write after a read", function()
    slow:copy(y, x)
    fast:launch(affine, 4, x, x, 0, 7)
    assert.are.same({{7, 7, 7, 7}, {1, 2, 3, 4}}, {x:read(), y:read()})
  end)

  it("write after a write, through views that overlap", function()
    slow:launch(affine, 3, y:view(0, 3), x, 0, 1)
    fast:launch(affine, 2, y:view(2, 2), x, 0, 2)
    fast:sync()
    assert.are.same({1, 1, 2, 2}, y:read())
  end)

  it("keep their order with the host's write and fill", function()
    slow:launch(accumulate, 4, y, x)
    local data = {10, 10}
    x:write(data)
    data[1], data[2] = 0, 0
    slow:launch(accumulate, 4, y, x)
    x:fill(100)
    fast:launch(accumulate, 4, y, x)
    assert.are.same({111, 112, 106, 108}, y:read())
  end)

  it("do not have their memory reused by a free, which does not wait", function()
    slow:launch(accumulate, 4, y, x)
    local waits = slow:stats().host_waits
    x:free()
    assert.are.equal(waits, slow:stats().host_waits)
    for _ = 1, 8 do dev:buffer("i32", 4, {9, 9, 9, 9}) end
    assert.are.same({1, 2, 3, 4}, y:read())
  end)

  it("do not wait on the host for each other", function()
    slow:launch(accumulate, 4, y, x)
    fast:launch(accumulate, 4, x, y)
    assert.are.same({0, 0}, {slow:stats().host_waits, fast:stats().host_waits})
    assert.are.same({2, 4, 6, 8}, x:read())
  end)
end)

describe("a copy", function()
  it("may overlap its source", function()
    local x = dev:buffer("i32", 6, support.list(6))
    dev:copy(x:view(1, 5), x:view(0, 5))
    dev:copy(x, x)
    assert.are.same({0, 0, 1, 2, 3, 4}, x:read())
  end)

  it("needs the same size and type", function()
    refused("invalid_argument", function() dev:copy(dev:buffer("f32", 2), dev:buffer("f32", 3)) end, "dev:copy: got",
      "f32[2]", "f32[3]")
    refused("invalid_argument", function() dev:copy(dev:buffer("f32", 2), dev:buffer("i32", 2)) end, "f32[2]", "i32[2]")
  end)
end)

describe("an event", function()
  it("is reached when the work before it is done", function()
    local s = dev:stream()
    delay(s)
    s:record():sync()
    assert(s:done())
  end)

  it("holds back a stream that waits for it, on another device too", function()
    for _, waiter in ipairs{dev:stream(), neighbour:stream()} do
      local s, x = dev:stream(), waiter.device:buffer("i32", 1)
      delay(s)
      waiter:wait(s:record())
      waiter:launch(accumulate, 1, x, x)
      waiter:sync()
      assert(s:done())
    end
  end)

  it("has a time on the device's clock, within the host's", function()
    local s, started = dev:stream(), gpu.now()
    local a = s:record()
    delay(s)
    local b = s:record()
    local seconds = gpu.elapsed(a, b)
    assert(seconds > 0 and seconds <= gpu.now() - started, seconds)
    assert.are.equal(0, gpu.elapsed(a, a))
    refused("invalid_argument", function() gpu.elapsed(a, neighbour:stream():record()) end, dev.name, neighbour.name)
  end)
end)
