local support = require "support"
local refused, path, write_file, read_file = support.refused, support.path, support.write_file, support.read_file

local dev = support.configure{virtual_devices = {{memory_limit = "16MiB"}}}

describe("a picture", function()
  after_each(support.remove_files)

  it("comes back from a PNG as it was, with each count of channels", function()
    for channels = 1, 4 do
      local x, file = dev:random("u8", {5, 7, channels}), path(".PNG")
      x:save(file)
      assert.are.equal("\137PNG", read_file(file):sub(1, 4))
      local y = dev:load(file)
      assert.are.same({"u8", x.shape, x:bytes()}, {y.dtype, y.shape, y:bytes()})
    end
  end)

  it("comes back from a JPEG nearly as it was", function()
    for _, extension in ipairs{".jpg", ".JPEG", ".jfif"} do
      local x, file = dev:buffer("u8", {9, 20, 3}, ("\200\100\50"):rep(180)), path(extension)
      x:save(file)
      assert.are.equal("\255\216", read_file(file):sub(1, 2))
      local y = dev:load(file)
      assert.are.same(x.shape, y.shape)
      assert.close(x:read(), y:read(), {atol = 2})
    end
  end)

  it("of two axes is grey, and loads by its contents under the other extension", function()
    local file = path(".png")
    dev:buffer("u8", {1, 2}, {7, 8}):save(file)
    local y = dev:load(write_file(".jpg", read_file(file)))
    assert.are.same({{1, 2, 1}, {7, 8}}, {y.shape, y:read()})
  end)

  it("is refused where the buffer is none, and the old file stays", function()
    local png, jpeg = write_file(".png", "old"), write_file(".jpg", "old")
    refused("invalid_argument", function() dev:buffer("f32", {2, 2, 3}):save(png) end, "f32[2, 2, 3]", "u8")
    refused("invalid_argument", function() dev:buffer("u8", {3, 8, 8}):save(png) end, "u8[3, 8, 8]", "1 to 4 channels")
    refused("invalid_argument", function() dev:buffer("u8", 12):save(png) end, "raw")
    refused("invalid_argument", function() dev:buffer("u8", {0, 2, 3}):save(png) end, "2 x 0")
    refused("invalid_argument", function() dev:buffer("u8", {2, 2, 4}):save(jpeg) end, "alpha")
    refused("invalid_argument", function() dev:buffer("u8", {1, 65501}):save(jpeg) end, "65500")
    assert.are.equal("oldold", read_file(png) .. read_file(jpeg))
  end)

  it("that is damaged or too large takes no memory", function()
    local file = path(".png")
    require("gpu").device("cpu"):buffer("u8", {4200, 4200}):save(file)
    local before = dev:memory().peak
    refused("out_of_memory", function() dev:load(file) end, "u8[4200, 4200, 1]")
    refused("invalid_argument", function() dev:load(write_file(".png", read_file(file):sub(1, -100))) end, "cut short")
    refused("invalid_argument", function() dev:load(write_file(".jpg", "<html>404")) end, "<html>404")
    assert.are.equal(before, dev:memory().peak)
  end)
end)

describe("the option raw", function()
  after_each(support.remove_files)

  it("saves and loads bytes under any extension", function()
    for _, extension in ipairs{".png", ".npy", ".npz", ".safetensors", ".index.json", ""} do
      local file = path(extension)
      dev:buffer("u16", 2, {1, 2}):save(file, {raw = true})
      local x, more = dev:load(file, {raw = true})
      assert.are.same({"\1\0\2\0", "u8", {4}, {1, 0, 2, 0}}, {read_file(file), x.dtype, x.shape, x:read(), more})
    end
  end)

  it("is the only one, and a boolean", function()
    local file = path(".npy")
    dev:buffer("f32", 2):save(file, {raw = false})
    assert.are.equal("f32", dev:load(file, {raw = false}).dtype)
    refused("invalid_argument", function() dev:load(file, {row = true}) end, '"raw"')
    refused("invalid_argument", function() dev:load(file, {raw = 1}) end, "raw")
  end)
end)
