-- Does the formula SINK at each of n places. A thread takes one if VECTORS is 0, else that many runs of LANES,
-- 4 or 1, but for those at the end that fill no group.
-- luacheck: read globals SINK BLOCK VECTORS LANES
local sink = require("formula").sink(SINK)
local SPAN, start = LANES * VECTORS * BLOCK, LANES == 4 and sink.four or sink.one

return function(n, ...)
  local args = {...}
  if VECTORS == 0 then
    local i = global_id()
    if i < n then sink.one(args, i)() end
  else
    local whole, first = idiv(n, SPAN), group_id() * SPAN
    if group_id() < whole then
      -- All reads start before the first write.
      local stores = {}
      for v = 1, VECTORS do stores[v] = start(args, first + LANES * local_id() + LANES * (v - 1) * BLOCK) end
      for _, store in ipairs(stores) do store() end
    else
      local rest = (group_id() - whole) * BLOCK + local_id()
      if rest < n % SPAN then sink.one(args, whole * SPAN + rest)() end
    end
  end
end
