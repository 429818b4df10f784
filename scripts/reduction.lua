-- The sum of a long buffer, in two launches: each group sums a share, then one group sums those.
local gpu = require "gpu"
local dev = gpu.device()
local N, BLOCK, GROUPS = 200003, 256, 64

local sum = gpu.kernel("f32[], const f32[]", function(totals, x)
  -- The threads stride over the buffer together, so neighbours read neighbouring elements.
  local total = 0
  for i = global_id(), #x - 1, group_size() * group_count() do
    total = total + x[i]
  end
  total = group_sum(total)  -- every thread of the group must get here
  if local_id() == 0 then totals[group_id()] = total end
end, {block = BLOCK})

local x = dev:random("f32", N, {seed = 1})
local partial, result = dev:buffer("f32", GROUPS), dev:buffer("f32", 1)
dev:launch(sum, {grid = GROUPS}, partial, x)
dev:launch(sum, {grid = 1}, result, partial)

-- The host adds in f64 and in another order, so the last digits differ.
local got, want = result:get(0), 0
for _, v in ipairs(x:read()) do want = want + v end
print(string.format("the sum of %d numbers is %.2f; the host gets %.2f", N, got, want))
assert(math.abs(got - want) <= 1e-6 * want, "the sums differ")
