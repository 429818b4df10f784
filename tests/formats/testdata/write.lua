-- Made the samples of the graph report and the tensor files and, under --trace, of the trace.
local gpu = require "gpu"
local dev = gpu.device()
local x = dev:buffer("f32", {2, 2}, {1.5, -2, 3, 4})
local named = {x = x, half = dev:buffer("bf16", 2, {0.5, -8}), ids = dev:buffer("i64", 3, {-1, 0, 2 ^ 53})}
x:save("tensor-v1.npy")
named.half:save("tensor-v1-bf16.npy")
gpu.save("tensors-v1.npz", named)
gpu.save("tensors-v1.safetensors", named)

local g = dev:graph("sample")
local scaled = g:input("x", "f32", {2, 2}) * g:const("f32", 2, {1, 2})
g:copy(g:temp("f32", {2, 2}, {fixed = true, name = "kept"}), scaled)
g:output("y", gpu.ops.sum(scaled))
g:compile():report("graph-v1.html")
dev:copy(dev:buffer("f32", {2, 2}), x + 1)
dev:run(g, {x = x})
dev:sync()
