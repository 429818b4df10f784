-- Native kernels run as they are: native.cu under CUDA, and native.comp under Vulkan.
-- The first needs NVRTC, and the second glslangValidator or glslc.
local gpu = require "gpu"
local dev = gpu.device()
if dev.backend == "cpu" then
  print("native kernels need the cuda or vulkan back end, and this is cpu: nothing to run")
  return
end

-- The two sources order their parameters differently. params names one order for both.
local saxpy = gpu.kernel{ file = {"native.cu", "native.comp"}, params = {"y", "x", "a", "n"} }

local N = 1000
local xs = {}
for i = 1, N do xs[i] = i end
local x, y = dev:buffer("f32", N, xs), dev:buffer("f32", N)
y:fill(1)
dev:launch(saxpy, N, y, x, 2, N)
for i, v in ipairs(y:read()) do assert(v == 2 * i + 1, "a wrong element") end
print("saxpy of " .. N .. " elements is right under " .. dev.backend)

-- gorun reads each kernel's own parameter list, and checks the arguments against it.
local ok, err = pcall(dev.launch, dev, saxpy, N, y, dev:buffer("i32", N), 2, N)
assert(not ok and err.kind == "invalid_argument")
print(err.kind .. ": " .. err.message)
