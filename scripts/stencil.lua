-- Heat spreads over a plate whose edge is held at zero. Each step reads one buffer and
-- writes the other, and then the two change places.
local gpu = require "gpu"
local dev = gpu.device()
local W, H, STEPS, RATE = 65, 49, 100, 0.2

local diffuse = gpu.kernel("f32[], const f32[]", function(after, before)
  local x, y = global_id(0), global_id(1)
  if x < 1 or x >= W - 1 or y < 1 or y >= H - 1 then return end
  local i = y * W + x
  local around = before[i - 1] + before[i + 1] + before[i - W] + before[i + W]
  after[i] = before[i] + RATE * (around - 4 * before[i])
end)

-- A sine arch keeps its shape and fades by a known factor at each step, which checks the result.
local arch = {}
for y = 0, H - 1 do
  for x = 0, W - 1 do
    arch[y * W + x + 1] = math.sin(math.pi * x / (W - 1)) * math.sin(math.pi * y / (H - 1))
  end
end
local fade = 1 + RATE * (2 * math.cos(math.pi / (W - 1)) + 2 * math.cos(math.pi / (H - 1)) - 4)

local current, spare = dev:buffer("f32", {H, W}, arch), dev:buffer("f32", {H, W})
for _ = 1, STEPS do
  dev:launch(diffuse, {W, H}, spare, current)
  current, spare = spare, current
end

local heat = current:read()
for i, v in ipairs(heat) do
  assert(math.abs(v - arch[i] * fade ^ STEPS) < 1e-5, "a wrong temperature")
end
print(string.format("after %d steps the centre has cooled from 1 to %.4f; theory says %.4f",
  STEPS, heat[(#heat + 1) / 2], fade ^ STEPS))
