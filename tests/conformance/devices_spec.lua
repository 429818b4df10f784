local gpu = require "gpu"
local support = require "support"
local configure, refused, MiB = support.configure, support.refused, support.MiB

describe("a device", function()
  it("has its ids, names and limits", function()
    local dev = configure()
    assert.are.same({0, 0, "/device:GPU:0"}, {dev.id, dev.platform_id, dev.name})
    assert(dev.physical_id >= 0 and #dev.model > 0 and dev.uuid:find("^GPU%-%x+"), dev.uuid)
    assert(({cuda = true, vulkan = true, cpu = true})[dev.backend], dev.backend)
    assert(dev.kind == "software" and dev.backend ~= "cuda" or dev.kind == "gpu" and dev.backend ~= "cpu", dev.kind)
    assert(dev.memory_limit > 0 and dev.compute_units >= 0)
    assert.are.equal(0, dev.priority)
    assert(dev.limits.threads >= 128 and dev.limits.grid[3] >= 65535 and dev.limits.shared >= 16384)
    for feature, present in pairs(dev.features) do assert(type(feature) == "string" and present == true) end
    refused("invalid_argument", function() dev.id = 1 end, "id")
  end)

  it("answers to each form of its name, in any letter case", function()
    local first, second = configure{virtual_per_physical = 2}
    assert.are.equal(first, gpu.device())
    assert.are.equal(first, gpu.device(0))
    for _, name in ipairs{1, "gpu:1", "/gpu:1", "/device:GPU:1", "GPU:1", "/DEVICE:gpu:1"} do
      assert.are.equal(second, gpu.device(name))
    end
    refused("invalid_argument", function() gpu.device(2) end, "2", "0 to 1")
    refused("invalid_argument", function() gpu.device("gpu:2") end, "2", "0 to 1")
    refused("invalid_argument", function() gpu.device("tpu:0") end, "tpu:0", "gpu:0")
  end)

  it("called cpu is always there, and is not listed", function()
    configure()
    local cpu = gpu.device("CPU")
    assert.are.same({"cpu", "software", 1}, {cpu.backend, cpu.kind, #gpu.devices()})
    assert.are.same({1, 2}, cpu:buffer("i32", 2, {1, 2}):read())
  end)

  it("gives telemetry, or nil and the reason", function()
    local dev = configure()
    local figures, reason = dev:telemetry()
    if not figures then return support.contains(reason, "NVML") end
    assert.are.equal("gpu", dev.kind)
    assert(figures.power > 0 and figures.temperature > 0 and figures.sm_clock > 0 and figures.energy > 0)
    assert(figures.utilization >= 0 and figures.utilization <= 100)
  end)
end)

describe("virtual devices", function()
  it("share a card's default limit equally", function()
    local devices = {configure{virtual_per_physical = 3}}
    assert.are.equal(3, #devices)
    for i, dev in ipairs(devices) do
      assert.are.same({i - 1, 0, "/device:GPU:" .. i - 1}, {dev.id, dev.platform_id, dev.name})
      assert.are.same({devices[1].physical_id, devices[1].uuid, devices[1].memory_limit}, {dev.physical_id, dev.uuid, dev.memory_limit})
    end
  end)

  it("take the limits that they name, in each way to write a size, and share the rest", function()
    local d = {configure{virtual_devices = {
      {memory_limit = "8MiB"}, {memory_limit = "1.5 MB"}, {memory_limit = "2m", platform_id = 0}, {memory_limit = 4096}, {}, {},
    }}}
    assert.are.same({8 * MiB, 1500000, 2 * MiB, 4096}, {d[1].memory_limit, d[2].memory_limit, d[3].memory_limit, d[4].memory_limit})
    assert(d[5].memory_limit == d[6].memory_limit and d[5].memory_limit > 8 * MiB)
  end)

  it("take a fraction of the card's total memory", function()
    local quarter = configure{memory_fraction = 0.25}.memory_limit
    assert(math.abs(2 * configure{memory_fraction = 0.125}.memory_limit - quarter) <= 1024)
  end)

  it("may not have limits that add up to more than the card", function()
    local most = configure{memory_fraction = 0.75}.memory_limit
    refused("invalid_argument", function() configure{virtual_devices = {{memory_limit = most}, {memory_limit = most}}} end)
  end)

  it("are chosen in one way", function()
    refused("invalid_argument", function() configure{virtual_per_physical = 2, virtual_devices = {{}}} end, "virtual_per_physical", "virtual_devices")
    refused("invalid_argument", function() configure{virtual_per_physical = 2, memory_fraction = 0.5} end, "memory_fraction")
    refused("invalid_argument", function() configure{virtual_devices = {{}}, memory_fraction = 0.5} end, "memory_fraction")
    refused("invalid_argument", function() configure{virtual_devices = {{platform_id = 1}}} end, "platform_id", "1")
  end)

  it("refuse each other's buffers, streams and graphs", function()
    local a, b = configure{virtual_per_physical = 2}
    local x, y = a:buffer("i32", 1), b:buffer("i32", 1)
    refused("invalid_argument", function() b:launch(support.accumulate, 1, y, x) end, a.name, b.name)
    refused("invalid_argument", function() b:copy(y, x) end, a.name, b.name)
    refused("invalid_argument", function() b:graph():copy(y, x) end, a.name, b.name)
    local g = a:graph()
    g:compile()
    refused("invalid_argument", function() b:run(g) end, a.name, b.name)
  end)

  it("take a priority in the driver's range", function()
    refused("invalid_argument", function() configure{virtual_devices = {{priority = 1000}}} end, "1000", " to ")
    local dev = configure()
    local err = refused("invalid_argument", function() dev:stream{priority = -1000} end, "-1000")
    local urgent = tonumber(err.message:match("want (%-?%d+)"))
    dev = configure{virtual_devices = {{priority = urgent}}}
    assert.are.equal(urgent, dev.priority)
    local x = dev:buffer("i32", 1, {4})
    dev:stream{priority = urgent}:launch(support.accumulate, 1, x, x)
    assert.are.equal(8, x:get(0))
  end)

  it("get a share of the multiprocessors, or are refused", function()
    if os.getenv("GORUN_SANITIZE") == "true" then pending("the sanitizer runs any settings, with no partitions") end
    local whole = configure()
    local units, backend = whole.compute_units, whole.backend
    for _, settings in ipairs{{virtual_per_physical = 2, partition_compute = true}, {virtual_devices = {{compute_fraction = 0.5}}}} do
      if backend == "cuda" then
        local half = configure(settings).compute_units
        assert(half > units / 4 and half <= units / 2 + 8, half)
      else
        refused("unsupported", function() configure(settings) end, "compute_fraction")
      end
    end
  end)
end)

describe("visible_devices", function()
  it("takes a list, text or a UUID prefix, and empty means all", function()
    gpu.configure{}
    local count, uuid = #gpu.devices(), gpu.device().uuid
    for _, all in ipairs{{}, ""} do assert.are.equal(count, select("#", configure{visible_devices = all})) end
    assert.are.equal(uuid, configure{visible_devices = "0"}.uuid)
    if count == 1 then assert.are.equal(uuid, configure{visible_devices = {uuid:sub(1, 10)}}.uuid) end
  end)

  it("is strict", function()
    for _, bad in ipairs{"0,0", {0, 0}, "0,x", "0,-1", {-1}, {0.5}, {99}, "0,99", "GPU-zz", true} do
      refused("invalid_argument", function() configure{visible_devices = bad} end, "visible_devices")
    end
  end)
end)

describe("gpu.configure", function()
  it("replaces the earlier settings, and retires the earlier devices", function()
    local old = configure{virtual_per_physical = 2}
    assert.are.equal(1, select("#", configure{preallocate = false}))
    refused("failed_precondition", function() old:buffer("f32", 1) end, "configuration")
    refused("failed_precondition", function() local _ = old.id end)
  end)

  it("is refused while a device holds memory or a stream, unless it changes nothing", function()
    for _, make in ipairs{function(dev) return dev:alloc(1) end, function(dev) return dev:stream() end} do
      local dev = configure{virtual_per_physical = 2}
      local held = make(dev)
      refused("failed_precondition", function() configure{virtual_per_physical = 3} end)
      assert.are.equal(dev, (configure{virtual_per_physical = 2}))
      held:free()
      assert.are.equal(3, select("#", configure{virtual_per_physical = 3}))
    end
  end)

  it("suggests the nearest key, and changes nothing when it fails", function()
    local dev = configure{virtual_per_physical = 2}
    refused("invalid_argument", function() configure{virtual_per_phisical = 3} end, "virtual_per_phisical", "virtual_per_physical")
    refused("invalid_argument", function() configure{vulkan = {stageing = "always"}} end, "staging")
    refused("invalid_argument", function() configure{virtual_devices = {{memory_limt = 1}}} end, "memory_limit")
    refused("invalid_argument", function() configure{static_memory_policy = 5} end, "5", "4")
    refused("invalid_argument", function() configure{visible_devices = {99}} end, "99")
    assert.are.same({2, 0}, {#gpu.devices(), dev.id})
  end)

  it("takes empty tables", function()
    assert.are.equal(1, select("#", configure{vulkan = {}, virtual_devices = {{}}}))
  end)
end)

describe("a memory limit", function()
  local function limited(extra)
    return configure{virtual_devices = {{memory_limit = "4MiB"}, {memory_limit = "4MiB"}}, preallocate = extra}
  end

  it("reserves nothing, unless it is preallocated", function()
    assert.are.same({used = 0, peak = 0, limit = 4 * MiB, reserved = 0}, limited(false):memory())
    local dev = limited(true)
    assert.are.same({used = 0, peak = 0, limit = 4 * MiB, reserved = 4 * MiB}, dev:memory())
    assert.are.equal(4 * MiB, #dev:alloc("4MiB"))
  end)

  it("counts each byte of buffers, and no host memory", function()
    local dev, other = limited()
    local a, b = dev:alloc(1001), dev:alloc(24, {memory_type = "p2p"})
    dev:alloc("8MiB", {memory_type = "host"})
    a:view(1, 10)
    assert.are.same({1025, 0}, {dev:memory().used, other:memory().used})
    a:free()
    assert.are.same({#b, 1025}, {dev:memory().used, dev:memory().peak})
  end)

  it("names the largest holders when it is reached, and leaves every device working", function()
    local dev, other = limited()
    local holder = dev:buffer("f32", {768, 1024})
    refused("out_of_memory", function() dev:alloc("2MiB") end, dev.name, "f32[768, 1024]")
    assert.are.equal(holder.nbytes, dev:memory().used)
    assert.are.equal(0, other:alloc("4MiB"):get(0))
    assert.are.equal(0, dev:alloc("1MiB"):get(0))
  end)

  it("counts a graph's constants and feature memory, and a run that does not fit takes none", function()
    local dev = limited()
    local g = dev:graph()
    local temp = g:temp("u8", MiB)
    g:copy(temp, g:const("u8", MiB, ("x"):rep(MiB)))
    g:copy(g:temp("u8", MiB, {fixed = true}), temp)
    g:compile()
    local holder = dev:alloc("2MiB")
    refused("out_of_memory", function() dev:run(g) end)
    assert.are.same({2 * MiB, {}}, {dev:memory().used, g:memory()})
    holder:free()
    dev:run(g)
    assert.are.equal(3 * MiB, dev:memory().used)
  end)

  it("counts scratch memory", function()
    local dev = limited()
    local x = dev:alloc("3MiB")
    refused("out_of_memory", function() dev:copy(x:view(1, #x - 1), x:view(0, #x - 1)) end, "scratch")
  end)

  it("counts memory that unfinished work touches, and waits for it", function()
    local dev = limited()
    local s, x, y = dev:stream(), dev:buffer("i32", 3 * MiB / 4), dev:buffer("i32", 1)
    x:fill(5)
    support.delay(s)
    s:copy(y, x:view(0, 1))
    x:free()
    assert.are.same({0, 5}, {dev:alloc("3MiB"):get(0), y:get(0)})
    assert(dev:memory().reserved <= 4 * MiB)
  end)

  it("is kept by a script that never frees", function()
    local dev = limited()
    for i = 1, 20 do
      local x = dev:buffer("i32", MiB / 4)
      x:fill(i)
      assert.are.equal(i, x:get(7))
    end
    assert(dev:memory().peak <= 4 * MiB)
  end)
end)
