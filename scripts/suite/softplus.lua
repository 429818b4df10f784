-- The kernels that the sample suite tests. Both take (y, x, n).
local gpu = require "gpu"

return {
  native = gpu.kernel{file = {"softplus.cu", "softplus.comp"}},

  reference = gpu.kernel("f32[], const f32[], i32", function(y, x, n)
    local i = global_id()
    if i < n then y[i] = math.max(x[i], 0) + math.log(1 + math.exp(-math.abs(x[i]))) end
  end),
}
