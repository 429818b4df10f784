-- gorun test --backend all scripts/suite
local gpu = require "gpu"
local softplus = require "softplus"

-- A shader's exp and log are only about this good.
local tolerance = {rtol = 1e-5, atol = 1e-6}

local function apply(kernel, x)
  local y = x.device:buffer("f32", x.shape)
  x.device:launch(kernel, #x, y, x, #x)
  return y
end

-- The inputs that goldens/make.py gives NumPy.
local function ramp()
  local values = {}
  for i = 0, 127 do values[i + 1] = (i - 64) / 4 end
  return gpu.device():buffer("f32", {8, 16}, values)
end

describe("the reference softplus", function()
  it("matches NumPy", function()
    assert.golden(apply(softplus.reference, ramp()), "goldens/softplus.npy", tolerance)
  end)

  it("reports a count that is too large", function()
    local x = ramp()
    assert.has_error(function()
      x.device:launch(softplus.reference, #x + 1, x, x, #x + 1)
      x.device:sync()
    end, "kernel_fault")
  end)
end)

describe("the native softplus", function()
  requires("cuda", "vulkan")

  it("matches NumPy", function()
    assert.golden(apply(softplus.native, ramp()), "goldens/softplus.npy", tolerance)
  end)

  it("does not overflow", function()
    assert.close(apply(softplus.native, gpu.device():buffer("f32", 2, {-1000, 1000})), {0, 1000}, tolerance)
  end)

  for _, n in ipairs{1, 255, 257, 100000} do
    it(("agrees with the cpu device on %d elements%s"):format(n, n > 1000 and " #slow" or ""), function()
      local x = gpu.device():random("f32", n, {seed = n, low = -20, high = 20})
      assert.close(apply(softplus.native, x), apply(softplus.reference, x:to(gpu.device("cpu"))), tolerance)
    end)
  end
end)
