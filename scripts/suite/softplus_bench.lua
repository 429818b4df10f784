-- gorun bench scripts/suite --save baseline.json, and later --baseline baseline.json
local gpu = require "gpu"
local softplus = require "softplus"

local dev = gpu.device()
local n = dev.kind == "gpu" and 2 ^ 24 or 2 ^ 16
local x, y = dev:random("f32", n, {seed = 1, low = -20, high = 20}), dev:buffer("f32", n)
local work = {bytes = x.nbytes + y.nbytes, flops = 6 * n}

bench("softplus/reference", function() dev:launch(softplus.reference, n, y, x, n) end, work)

describe("softplus/native", function()
  requires("cuda", "vulkan")
  bench("f32", function() dev:launch(softplus.native, n, y, x, n) end, work)
end)
