-- Gives each argument and option of each call the values that it must refuse.
local gpu = require "gpu"
local support = require "support"

local dev = support.configure()

local NIL = {}
local cycle = {}
cycle[1] = cycle

-- Each value has the text by which an error names it, where that is certain.
local values = {
  ["nil"] = {NIL, "nil"}, negative = {-1, "-1"}, fraction = {1.5, "1.5"}, nan = {0 / 0}, infinite = {math.huge}, huge = {2 ^ 70},
  text = {"nonsense"}, boolean = {true}, cycle = {cycle}, record = {{nonsense = 1}}, ["function"] = {print}, file = {io.stdout},
}

-- A place refuses all the values but those listed.
local function except(...)
  local allowed = {}
  for _, name in ipairs{...} do allowed[name] = true end
  return allowed
end
local strict, optional, name, optional_name = except(), except("nil"), except("text"), except("nil", "text")
local integer, flag = except("negative"), except("nil", "boolean")

local x, floats, s, g, fixed, compiled, event, k

local function body(out) out[0] = 1 end
local function native(key, v) gpu.kernel{ptx = ".version 6.0", [key] = v} end

-- Each row is a name, what the place allows, and a call with the value in it.
local places = {
  {"gpu.configure", strict, function(v) gpu.configure(v) end},
  {"gpu.configure backend", optional, function(v) gpu.configure{backend = v} end},
  {"gpu.configure virtual_per_physical", optional, function(v) gpu.configure{virtual_per_physical = v} end},
  {"gpu.configure memory_fraction", optional, function(v) gpu.configure{memory_fraction = v} end},
  {"gpu.configure memory_limit", optional, function(v) gpu.configure{virtual_devices = {{memory_limit = v}}} end},
  {"gpu.configure vulkan", optional, function(v) gpu.configure{vulkan = v} end},
  {"gpu.device", optional, function(v) gpu.device(v) end},
  {"gpu.scope", except("function"), function(v) gpu.scope(v) end},
  {"gpu.on_warning", except("nil", "function"), function(v) gpu.on_warning(v) end},
  {"gpu.elapsed", strict, function(v) gpu.elapsed(event, v) end},
  {"gpu.save path", strict, function(v) gpu.save(v, {x = x}) end},
  {"gpu.save buffers", strict, function(v) gpu.save(support.path(".npz"), v) end},
  {"gpu.kernel", strict, function(v) gpu.kernel(v) end},
  {"gpu.kernel signature", strict, function(v) gpu.kernel(v, body) end},
  {"gpu.kernel function", except("function"), function(v) gpu.kernel("i32[]", v) end},
  {"gpu.kernel options", optional, function(v) gpu.kernel("i32[]", body, v) end},
  {"gpu.kernel block", optional, function(v) gpu.kernel("i32[]", body, {block = v}) end},
  {"gpu.kernel unchecked", flag, function(v) gpu.kernel("i32[]", body, {unchecked = v}) end},
  {"gpu.kernel file", optional, function(v) native("file", v) end},
  {"gpu.kernel entry", optional_name, function(v) native("entry", v) end},
  {"gpu.kernel defines", except("nil", "record"), function(v) native("defines", v) end},
  {"gpu.kernel constants", except("nil", "record"), function(v) native("constants", v) end},
  {"gpu.kernel params", optional_name, function(v) native("params", v) end},
  {"k:compile", strict, function(v) k:compile(v) end},
  {"k:source", strict, function(v) k:source(v) end},

  {"a device's method", strict, function(v) dev.memory(v) end},
  {"dev:buffer type", strict, function(v) dev:buffer(v, 1) end},
  {"dev:buffer shape", strict, function(v) dev:buffer("f32", v) end},
  {"dev:buffer axis", strict, function(v) dev:buffer("f32", {1, v, 1}) end},
  {"dev:buffer data", optional, function(v) dev:buffer("i32", 1, v) end},
  {"dev:buffer element", strict, function(v) dev:buffer("u32", 3, {1, v, 1}) end},
  {"dev:alloc size", strict, function(v) dev:alloc(v) end},
  {"dev:alloc options", optional, function(v) dev:alloc(1, v) end},
  {"dev:alloc memory_type", optional, function(v) dev:alloc(1, {memory_type = v}) end},
  {"dev:random shape", strict, function(v) dev:random("f32", v) end},
  {"dev:random seed", except("nil", "negative"), function(v) dev:random("f32", 1, {seed = v}) end},
  {"dev:random low", optional, function(v) dev:random("u8", 1, {low = v}) end},
  {"dev:random high", optional, function(v) dev:random("u8", 1, {high = v}) end},
  {"dev:load", strict, function(v) dev:load(v) end},
  {"dev:import", strict, function(v) dev:import(v) end},
  {"dev:import readonly", flag, function(v) dev:import(x, {readonly = v}) end},
  {"dev:stream", optional, function(v) dev:stream(v) end},
  {"dev:stream priority", except("nil", "negative"), function(v) dev:stream{priority = v} end},
  {"dev:graph", optional_name, function(v) dev:graph(v) end},

  {"a buffer's method", strict, function(v) x.free(v) end},
  {"buf:write data", name, function(v) x:write(v) end},
  {"buf:write offset", optional, function(v) x:write({9}, v) end},
  {"buf:fill", integer, function(v) x:fill(v) end},
  {"buf:read offset", optional, function(v) x:read(v) end},
  {"buf:read count", optional, function(v) x:read(0, v) end},
  {"buf:get", strict, function(v) x:get(v) end},
  {"buf:view offset", strict, function(v) x:view(v, 1) end},
  {"buf:view shape", strict, function(v) x:view(0, v) end},
  {"buf:view type", optional, function(v) x:view(0, 1, v) end},
  {"buf:to", strict, function(v) x:to(v) end},
  {"buf:save", name, function(v) x:save(v) end},

  {"s:copy destination", strict, function(v) s:copy(v, x) end},
  {"s:copy source", strict, function(v) s:copy(x, v) end},
  {"s:run graph", strict, function(v) s:run(v) end},
  {"s:run bindings", strict, function(v) s:run(compiled, v) end},
  {"s:run input", strict, function(v) s:run(compiled, {x = v, a = 1}) end},
  {"s:run scalar", integer, function(v) s:run(compiled, {x = x, a = v}) end},
  {"s:sync", except("nil", "fraction", "infinite", "huge"), function(v) s:sync(v) end},
  {"s:wait", strict, function(v) s:wait(v) end},

  {"g:input name", name, function(v) g:input(v, "f32", 1) end},
  {"g:input shape", strict, function(v) g:input("x", "f32", v) end},
  {"g:output type", strict, function(v) g:output("y", v, 1) end},
  {"g:scalar type", strict, function(v) g:scalar("a", v) end},
  {"g:const data", strict, function(v) g:const("f32", 1, v) end},
  {"g:temp shape", strict, function(v) g:temp("f32", v) end},
  {"g:temp fixed", flag, function(v) g:temp("f32", 1, {fixed = v}) end},
  {"g:temp memory_type", optional, function(v) g:temp("f32", 1, {fixed = true, memory_type = v}) end},
  {"g:dim options", strict, function(v) g:dim("n", v) end},
  {"g:dim max", strict, function(v) g:dim("n", {max = v}) end},
  {"g:copy", strict, function(v) g:copy(x, v) end},
  {"g:compile options", optional, function(v) g:compile(v) end},
  {"g:compile effort", except("nil", "fraction", "huge"), function(v) g:compile{effort = v} end},
  {"g:compile reuse", flag, function(v) g:compile{reuse = v} end},
  {"g:tensor", strict, function(v) compiled:tensor(v) end},
  {"t:view", strict, function(v) g:temp("f32", 1):view(v, 1) end},
  {"g:set_const_memory_base", strict, function(v) compiled:set_const_memory_base(v) end},
  {"g:update_feature_memory_base", strict, function(v) compiled:update_feature_memory_base(v) end},
  {"g:update_refreshable_feature_memory_base", strict, function(v) compiled:update_refreshable_feature_memory_base(v) end},
  {"g:set_fixed_feature_memory_base", optional, function(v) compiled:set_fixed_feature_memory_base(v) end},
  {"g:set_fixed_feature_memory_base size", optional, function(v) compiled:set_fixed_feature_memory_base(floats, v) end},
  {"g:set_fixed_feature_memory_base_with_type", strict, function(v) compiled:set_fixed_feature_memory_base_with_type(v, floats) end},
}

for on, launcher in pairs{s = function() return s end, g = function() return g end} do
  for _, row in ipairs{
    {"kernel", strict, function(v) launcher():launch(v, 1, x, x, 0, 0) end},
    {"extent", strict, function(v) launcher():launch(k, v, x, x, 0, 0) end},
    {"axis", strict, function(v) launcher():launch(k, {1, v, 1}, x, x, 0, 0) end},
    {"grid", strict, function(v) launcher():launch(k, {grid = v}, x, x, 0, 0) end},
    {"block", optional, function(v) launcher():launch(k, {grid = 1, block = v}, x, x, 0, 0) end},
    {"shared", optional, function(v) launcher():launch(k, {grid = 1, shared = v}, x, x, 0, 0) end},
    {"buffer", strict, function(v) launcher():launch(k, 1, x, v, 0, 0) end},
    {"scalar", integer, function(v) launcher():launch(k, 1, x, x, 0, v) end},
  } do
    places[#places + 1] = {on .. ":launch " .. row[1], row[2], row[3]}
  end
end

describe("bad input", function()
  before_each(function()
    x, floats, s, g, k = dev:buffer("i32", 2, {1, 2}), dev:buffer("f32", 1024), dev:stream(), dev:graph(), support.affine
    event, compiled = s:record(), dev:graph()
    fixed = compiled:temp("i32", 2, {fixed = true})
    compiled:launch(k, 2, fixed, compiled:input("x", "i32", 2), compiled:scalar("a", "i32"), 0)
    compiled:compile()
  end)
  after_each(support.remove_files)

  for _, place in ipairs(places) do
    local what, allowed, call = unpack(place)
    it("to " .. what .. " is refused at its line, and changes nothing", function()
      local used, line = dev:memory().used, "bad_input_spec.lua:" .. debug.getinfo(call, "S").linedefined .. ":"
      for label, value in pairs(values) do
        if not allowed[label] then
          local ok, err = pcall(call, value[1] ~= NIL and value[1] or nil)
          assert(not ok and err.kind == "invalid_argument", label .. ": " .. tostring(err))
          if not what:find("^gpu.kernel") then support.contains(err.message, line) end
          if label ~= "nil" and value[2] then support.contains(err.message, value[2], "want") end
          assert(#err.message < 600 and not err.message:find("interface {}", 1, true) and not err.message:find("*", 1, true), err.message)
        end
      end
      g:input("x", "f32", 1)
      g:compile()
      assert.are.same({used, {1, 2}, 0, 0, {}}, {dev:memory().used, x:read(), s:stats().launches, g:summary().nodes, compiled:memory()})
    end)
  end

  it("that overflows a size is refused, and one past the memory is out_of_memory", function()
    for _, shape in ipairs{{2 ^ 32, 2 ^ 32}, {2 ^ 53}, {2 ^ 31, 2 ^ 31, 4}, support.repeated(1000, 1)} do
      support.refused("invalid_argument", function() dev:buffer("f64", shape) end)
      support.refused("invalid_argument", function() x:view(0, shape, "f64") end)
      support.refused("invalid_argument", function() g:temp("f64", shape) end)
    end
    for _, size in ipairs{"-1", "1e400", "9999999 PiB", "1.5", "12 parsecs", ""} do
      support.refused("invalid_argument", function() dev:alloc(size) end)
    end
    support.refused("out_of_memory", function() dev:alloc(2 ^ 50) end)
    support.refused("out_of_memory", function() dev:random("f32", 2 ^ 48) end)
    support.refused("invalid_argument", function() dev:buffer("f32", 2 ^ 48, {1}) end)
    support.refused("invalid_argument", function() x:read(2 ^ 53, 2 ^ 53) end)
    support.refused("invalid_argument", function() x:write({1}, 2 ^ 53) end)
  end)

  it("that is a table of many references to one row is refused at once", function()
    local data = {1}
    for _ = 1, 7 do data = support.repeated(1000, data) end
    support.refused("invalid_argument", function() x:write(data) end)
    support.refused("invalid_argument", function() s:launch(k, 1, x, x, 0, data) end)
    support.refused("invalid_argument", function() gpu.configure{virtual_devices = data} end)
  end)

  it("in a call of the wrong form is told the right one", function()
    for cure, call in pairs{
      ["gpu.device: got its own module"] = function() gpu:device() end,
      ["call it with a dot"] = function() gpu.ops:neg(x) end,
      ["want an event; call it with a colon"] = function() event.sync() end,
      ["got a stream, want an event"] = function() s:wait(s) end,
      ['or a name such as "gpu:0"'] = function() gpu.device{} end,
      ["gpu.kernel{file = path}"] = function() gpu.kernel("scale.cu") end,
    } do
      support.refused("invalid_argument", call, cure)
    end
  end)

  it("after a call's last argument is refused", function()
    for _, call in ipairs{
      function() gpu.devices(1) end, function() dev:memory(1) end, function() dev:alloc(1, nil, 1) end, function() x:get(0, 1) end,
      function() x:fill(0, 1) end, function() s:copy(x, x, 1) end, function() s:done(1) end, function() s:record(event) end,
    } do
      support.refused("invalid_argument", call, "last argument")
    end
  end)
end)
