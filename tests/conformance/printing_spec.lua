local gpu = require "gpu"
local support = require "support"

local dev = support.configure()

describe("the text of a buffer", function()
  after_each(support.remove_files)

  it("has its type, shape, device and values", function()
    local x = dev:buffer("f16", {2, 2}, {0.1, -2, 30, 0 / 0})
    assert.are.equal("buffer f16[2, 2] on " .. dev.name .. "\n[[0.1,  -2],\n [ 30, nan]]", tostring(x))
    assert.are.equal("[9007199254740993]", tostring(dev:buffer("i64", 1, string.pack("<i8", "9007199254740993"))):match("\n(.*)"))
  end)

  it("shows the ends of a long view, after the work that writes it", function()
    local x, stream = dev:buffer("i32", 3000, support.list(3000)), dev:stream()
    support.delay(stream)
    stream:launch(support.accumulate, #x, x, dev:buffer("i32", 3000, support.repeated(3000, 1000)))
    assert.are.equal("[1010, 1011, 1012, ..., 3007, 3008, 3009]", tostring(x:view(10, 2000)):match("\n(.*)"))
  end)

  it("says why there are no values", function()
    local x = dev:buffer("f32", 3)
    x:free()
    support.contains(tostring(x), "buffer f32[3]", "freed")
    local header = '{"z": {"dtype": "C64", "shape": [1], "data_offsets": [0, 8]}}'
    local tensors = dev:load(support.write_file(".safetensors", string.pack("<s8 d", header, 0)))
    support.contains(tostring(tensors.z), "untyped[1]", "C64")
  end)

  it("raises the fault of the kernel that wrote it, which a message leaves alone", function()
    local x = dev:buffer("f32", 1)
    dev:launch(gpu.kernel("f32[], i32", function(y, i) y[i] = 1 end), 1, x, 5)
    local _, failure = pcall(assert.is_nil, {x})
    support.contains(tostring(failure), "{buffer f32[1] on " .. dev.name .. "}")
    support.refused("invalid_argument", function() dev:buffer(x) end, "buffer f32[1]")
    support.refused("kernel_fault", function() tostring(x) end)
  end)
end)

describe("a misspelt name", function()
  it("is nil, and suggests the nearest when it is called", function()
    assert.is_nil(gpu.ops.sofmax)
    support.refused("invalid_argument", function() gpu.ops.sofmax(dev:buffer("f32", 1)) end, '"sofmax"', 'did you mean "softmax"')
    support.refused("invalid_argument", function() gpu.kernal() end, 'did you mean "kernel"')
  end)
end)
