-- Times the kernels of scripts/matmul.lua and scripts/attention.lua on the default device, and prints
-- "name<TAB>microseconds". peers/tiles.py has the same work in cuBLAS and Triton.
--
--   gorun tiles.lua matmul|attention|compile
local gpu, timing = require "gpu", require "timing"
local dev = gpu.device()
local stream = dev:stream()
local HEADS, BATCH = 32, 10
local parts, random = {}, timing.random

function parts.matmul()
  for _, type in ipairs{"f16", "bf16"} do
    local multiply = timing.example("matmul", type)
    for _, side in ipairs{2048, 4096, 8192, 5000} do
      gpu.scope(function()
        local c, a, b = dev:buffer(type, {side, side}), random(type, {side, side}, 1), random(type, {side, side}, 2)
        timing.report(("tiles_%s_%d"):format(type, side), stream, BATCH, function() multiply(stream, c, a, b) end)
      end)
    end
  end
end

function parts.attention()
  for _, size in ipairs{64, 128} do
    local attend = timing.example("attention", size)
    for _, length in ipairs{1024, 2048, 4096, 8192} do
      gpu.scope(function()
        local shape = {HEADS, length, size}
        local out, q, k, v = dev:buffer("f16", shape), random("f16", shape, 1), random("f16", shape, 2), random("f16", shape, 3)
        for _, mask in ipairs{"full", "causal"} do
          local name = ("attention_%d_%d_%s"):format(size, length, mask)
          timing.report(name, stream, BATCH, function() attend(stream, out, q, k, v, mask == "causal") end)
        end
      end)
    end
  end
end

-- The time from the example's text to its kernel's first result, once one of another size has started the device.
function parts.compile()
  timing.example("attention", 128)
  local kernel = assert(assert(io.open(timing.path("attention"))):read("*a"):match("^(.*)%-%- To check it")) .. "return attend"
  local shape = {HEADS, 200, 64}
  local out, q, k, v = dev:buffer("f16", shape), random("f16", shape, 1), random("f16", shape, 2), random("f16", shape, 3)
  dev:sync()
  local start = gpu.now()
  assert(loadstring(kernel))(64)(stream, out, q, k, v, true)
  out:bytes()
  print(("attention_compile\t%.0f"):format(1e6 * (gpu.now() - start)))
end

assert(parts[...], "want matmul, attention or compile")()
