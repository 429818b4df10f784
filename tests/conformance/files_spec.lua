local gpu = require "gpu"
local support = require "support"
local refused, path = support.refused, support.path

local dev = support.configure()

local function same(want, got)
  assert.are.same({want.dtype, want.shape, want:bytes()}, {got.dtype, got.shape, got:bytes()})
  assert.are.equal(dev, got.device)
end

local function samples()
  local named = {scalar = dev:buffer("f64", {}, {1.5}), empty = dev:buffer("i32", {2, 0}), ["a view/é"] = dev:random("u8", 9):view(1, {7, 1})}
  for _, dtype in ipairs(support.types) do named[dtype] = dev:random(dtype, {2, 3}, {seed = 3}) end
  return named
end

describe("a tensor file", function()
  after_each(support.remove_files)

  it("of NumPy's holds one buffer", function()
    for _, x in pairs(samples()) do
      local file = path(".NPY")
      x:save(file)
      assert.are.equal("\147NUMPY", support.read_file(file):sub(1, 6))
      same(x, dev:load(file))
    end
  end)

  for _, extension in ipairs{".npz", ".safetensors", ".SafeTensors"} do
    it("named " .. extension .. " holds a table of them", function()
      local named, file = samples(), path(extension)
      gpu.save(file, named)
      local loaded = dev:load(file)
      for name, x in pairs(named) do
        same(x, loaded[name])
        loaded[name] = nil
      end
      assert.are.same({}, loaded)
    end)
  end

  it("of any other name is bytes", function()
    local file = path(".bin")
    dev:buffer("u16", 2, {1, 258}):save(file)
    same(dev:buffer("u8", 4, {1, 0, 2, 1}), dev:load(file))
    same(dev:alloc(0), dev:load(support.write_file("", "")))
  end)

  it("has what a kernel in flight writes", function()
    local x, s, file = dev:buffer("i32", 1, {4}), dev:stream(), path(".npy")
    support.delay(s)
    s:launch(support.accumulate, 1, x, x)
    x:save(file)
    assert.are.same({8}, dev:load(file):read())
  end)

  it("that is cut off is refused before anything is allocated", function()
    for _, extension in ipairs{".npy", ".npz", ".safetensors"} do
      local file = path(extension)
      dev:buffer("f32", 1000):save(file)
      local bytes, before = support.read_file(file), dev:memory()
      for _, length in ipairs{0, 5, 40, #bytes - 1} do
        local cut = support.write_file(extension, bytes:sub(1, length))
        refused("invalid_argument", function() dev:load(cut) end, cut)
      end
      assert.are.same(before, dev:memory())
    end
  end)

  it("is left alone by a save that fails", function()
    local file, freed = support.write_file(".npz", "old"), dev:alloc(1)
    freed:free()
    refused("failed_precondition", function() gpu.save(file, {a = dev:alloc(1), b = freed}) end)
    assert.are.equal("old", support.read_file(file))
  end)

  it("that cannot be reached is named", function()
    local missing = path(".folder") .. "/x.npy"
    refused("invalid_argument", function() dev:load(missing) end, missing)
    refused("invalid_argument", function() dev:alloc(1):save(missing) end, missing)
    for _, unusable in ipairs{"", missing .. "\0"} do
      refused("invalid_argument", function() dev:alloc(1):save(unusable) end, "path")
    end
  end)
end)
