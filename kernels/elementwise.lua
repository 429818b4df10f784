-- The loop of an elementwise kernel, whose formula is generated: one(i) is element i of
-- the result, and four(i) is that and the next three, from wide reads.
--
-- T is the result's type. A thread takes one element if VECTORS is 0, else that many fours.
-- luacheck: read globals T BLOCK VECTORS
local SPAN = 4 * VECTORS * BLOCK

local function by_fours(y, first, four)
  local values = array(T, 4 * VECTORS)
  for v = 0, VECTORS - 1 do
    values[4 * v], values[4 * v + 1], values[4 * v + 2], values[4 * v + 3] = four(first + 4 * v * BLOCK)
  end
  for v = 0, VECTORS - 1 do
    store4(y, first + 4 * v * BLOCK, values[4 * v], values[4 * v + 1], values[4 * v + 2], values[4 * v + 3])
  end
end

return function(y, n, wide, one, four)
  if VECTORS == 0 then
    local i = global_id()
    if i < n then y[i] = one(i) end
  else
    local first = group_id() * SPAN
    if wide and n - first >= SPAN then
      by_fours(y, first + 4 * local_id(), four)
    else
      for j = local_id(), math.min(n - first, SPAN) - 1, BLOCK do y[first + j] = one(first + j) end
    end
  end
end
