local support = require "support"
local refused = support.refused

describe("CUDA and Vulkan on one card", function()
  -- Returns a device of each back end.
  local function both(limit)
    requires("cuda")
    local ok, cuda, vulkan = pcall(support.configure, {
      virtual_devices = {{backend = "cuda", memory_limit = limit}, {backend = "vulkan", memory_limit = limit}},
    })
    if not ok and cuda.kind == "unavailable" then pending("needs Vulkan on the card: " .. cuda) end
    if not ok then error(cuda, 0) end
    return cuda, vulkan
  end

  it("are matched by UUID", function()
    local cuda, vulkan = both("64MiB")
    assert.are.same({"cuda", "vulkan", cuda.uuid, cuda.physical_id}, {cuda.backend, vulkan.backend, vulkan.uuid, vulkan.physical_id})
    assert.are.same({1, 2}, cuda:buffer("i32", 2, {1, 2}):to(vulkan):to(cuda):read())
  end)

  it("share its memory", function()
    requires("cuda")
    local most = support.configure{memory_fraction = 0.75}.memory_limit
    both("64MiB")
    refused("invalid_argument", function() both(most) end)
  end)

  for first, name in ipairs{"CUDA", "Vulkan"} do
    it("share p2p memory that " .. name .. " owns, in order", function()
      local devices = {both("64MiB")}
      local owner, guest = devices[first], devices[3 - first]
      owner:alloc(100, {memory_type = "p2p"}):fill(1)
      local x = owner:alloc(16, {memory_type = "p2p"}):view(0, 4, "i32")
      local shared_x, s = guest:import(x), owner:stream()
      assert.are.equal(0, guest:memory().used)
      x:write{0, 1, 2, 3}
      support.delay(s)
      for _ = 1, 3 do
        s:launch(support.affine, 4, x, x, 2, 0)
        guest:launch(support.affine, 4, shared_x, shared_x, 1, 1)
      end
      assert.are.same({{7, 15, 23, 31}, {7, 15, 23, 31}}, {x:read(), shared_x:read()})
      refused("unsupported", function() guest:import(owner:alloc(16)) end, "p2p")
    end)
  end
end)
