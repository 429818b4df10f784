-- Draws the Mandelbrot set, and saves it as a BMP picture.
--   gorun scripts/mandelbrot.lua [mandelbrot.bmp]
local gpu = require "gpu"
local dev = gpu.device()
local path = ... or "mandelbrot.bmp"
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

local PHASES = {0.2, 0.9, 1.5}  -- of blue, green and red, which is a BMP's order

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

local function le32(...)
  local bytes = {}
  for i, v in ipairs{...} do
    bytes[i] = string.char(v % 256, bit.rshift(v, 8) % 256, bit.rshift(v, 16) % 256, bit.rshift(v, 24))
  end
  return table.concat(bytes)
end

-- A row needs no padding, since its 3 W bytes are a multiple of 4.
local HEADER, ONE_PLANE_OF_24_BITS = 54, 1 + 24 * 65536
local file = assert(io.open(path, "wb"))
assert(file:write("BM", le32(HEADER + #pixels, 0, HEADER),
  le32(40, W, H, ONE_PLANE_OF_24_BITS, 0, #pixels, 0, 0, 0, 0), pixels:bytes()))
assert(file:close())
print(string.format("saved %s, %d x %d; %d of %d samples match the host's", path, W, H, same, samples))
