-- Draws the Mandelbrot set, and saves it as a PNG or JPEG picture.
--   gorun scripts/mandelbrot.lua [mandelbrot.png]
local gpu = require "gpu"
local dev = gpu.device()
local path = ... or "mandelbrot.png"
assert(path:lower():find("%.png$") or path:lower():find("%.jpe?g$"), "the picture's name must end in .png or .jpg")
local W, H, LIMIT = 768, 576, 100

-- These two are plain Lua: the kernel inlines them, and the check below calls them on the host.
local function point(x, y)
  return (x + 0.5 - W / 2) / 240 - 0.7, (y + 0.5 - H / 2) / 240
end

-- Returns the steps that z takes to escape, or LIMIT, and then |z|^2.
local function escape(cr, ci)
  local zr, zi = 0, 0
  for step = 0, LIMIT - 1 do
    zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
    if zr * zr + zi * zi > 256 then return step, zr * zr + zi * zi end
  end
  return LIMIT, 0
end

local PHASES = {1.5, 0.9, 0.2}  -- of red, green and blue

local draw = gpu.kernel("u8[], i32[]", function(pixels, counts)
  local x, y = global_id(0), global_id(1)
  if x >= W or y >= H then return end
  local steps, size = escape(point(x, y))
  counts[y * W + x] = steps
  if steps == LIMIT then return end  -- a new buffer is zeroed, so the set is black
  local shade = math.sqrt(steps + 4 - math.log(math.log(size), 2))
  for channel = 1, #PHASES do
    pixels[(y * W + x) * 3 + channel - 1] = u8(127.5 + 127.5 * math.cos(shade * 1.1 - 2 - PHASES[channel]))
  end
end)

local pixels, counts = dev:buffer("u8", {H, W, 3}), dev:buffer("i32", {H, W})
dev:launch(draw, {W, H}, pixels, counts)

-- On the set's rim the kernel's f32 and the host's f64 part ways, so a few samples may differ.
local steps, samples, same = counts:read(), 0, 0
for i = 0, W * H - 1, 101 do
  samples = samples + 1
  if steps[i + 1] == escape(point(i % W, math.floor(i / W))) then same = same + 1 end
end
assert(same >= 0.995 * samples, "the picture differs from the host's")

pixels:save(path)
print(string.format("saved %s, %d x %d; %d of %d samples match the host's", path, W, H, same, samples))
