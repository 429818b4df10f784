-- Flash attention: softmax(q x k' / sqrt(size)) x v, without ever storing the scores.
-- A group takes BM queries of one head, and goes through the keys BN at a time.
local gpu = require "gpu"
local SIZE, BM, BN = tonumber(... or 64), 64, 64
local SCALE = 1 / math.sqrt(SIZE) / math.log(2) -- for powers of 2, which are cheaper than those of e
local attention = gpu.kernel("f16[][][], const f16[][][], const f16[][][], const f16[][][], bool", function(out, q, k, v, causal)
  local head, first = group_id(1), (group_count(0) - 1 - group_id(0)) * BM -- the longest rows start first
  local queries, length = tile.load(q[head], first, 0, BM, SIZE), #k[head]
  -- For each query: the greatest score so far, and the sums of the weights and of the weighted values.
  local top, total, sum = tile.full("f32", BM, 1, -math.huge), tile.full("f32", BM, 1, 0), tile.full("f32", BM, SIZE, 0)
  for at = 0, (causal and math.min(first + BM, length) or length) - 1, BN do
    local scores = tile.dot(queries, tile.transpose(tile.load(k[head], at, 0, BN, SIZE)))
    if at + BN > (causal and math.min(first, length) or length) then -- only the last turns have keys to hide
      scores = tile.map(scores, function(score, row, column)
        return at + column < (causal and math.min(first + row + 1, length) or length) and score or -math.huge
      end)
    end
    local new_top = math.max(top, tile.max(scores, 1) * SCALE)
    local weights, fade = math.exp2(scores * SCALE - new_top), math.exp2(top - new_top)
    top, total = new_top, total * fade + tile.sum(weights, 1)
    sum = tile.dot(tile.cast(weights, "f16"), tile.load(v[head], at, 0, BN, SIZE), sum * fade)
  end
  tile.store(out[head], first, 0, sum * (1 / total))
end, {fast_math = true})
local dev, ops = gpu.device(), gpu.ops
local function attend(on, out, q, k, v, causal) on:launch(attention, {grid = {math.ceil(q.shape[2] / BM), q.shape[1]}}, out, q, k, v, causal) end

-- To check it: the same from operators, which store all the scores.
local QUERIES, KEYS, hidden = 200, 150, {}
local function random(length, seed) return dev:random("f16", {2, length, SIZE}, {seed = seed, low = -2, high = 2}) end
local out, q, k, v = random(QUERIES, 0), random(QUERIES, 1), random(KEYS, 2), random(KEYS, 3)
attend(dev, out, q, k, v, true)
for i = 0, QUERIES * KEYS - 1 do hidden[i + 1] = i % KEYS > i / KEYS and -math.huge or 0 end
local scores = ops.matmul(ops.cast(q, "f32"), ops.cast(k, "f32"), {transpose_b = true}) / math.sqrt(SIZE)
local want = ops.matmul(ops.softmax(scores + dev:buffer("f32", {QUERIES, KEYS}, hidden)), ops.cast(v, "f32"))
local off = ops.max(ops.abs(ops.cast(out, "f32") - want)):read()[1]
assert(off < 5e-3, "the kernel is off by " .. off)
print(("causal attention of %d queries over %d keys is right"):format(QUERIES, KEYS))
return attend
