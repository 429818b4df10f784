-- A small product, or one with a thin factor. A team takes one line of the factor WIDE_FACTOR, and makes its dot
-- products in ACC with SHARING lines of THIN_FACTOR, so that it is read once for them all. Both factors have the
-- coordinates (matrix, line, depth), and SINK has (matrix, thin line, wide line). A depth that is WHOLE ends with a tile.
--
-- A depth that is PARTED is cut into `spans` of whole tiles, and SINK has a matrix for each of them.
-- luacheck: read globals THIN_FACTOR WIDE_FACTOR SINK ACC PER SHARING WHOLE PARTED FOLLOWS
local common, formula, team = require "common", require "formula", require "team"
local thin, wide, sink = formula.source(THIN_FACTOR), formula.source(WIDE_FACTOR), formula.sink(SINK)
local split = common.split

return function(count, thin_lines, wide_lines, depth, span, spans, ...)
  local args = {...}
  local job, live = team.line(group_id(), count)
  local rest, line = split(job, wide_lines)
  local result, first = split(rest, idiv(thin_lines - 1, SHARING) + 1)
  local matrix, from, k = result, 0, depth
  if PARTED then
    matrix, from = split(result, spans)
    from = from * span
    k = math.min(depth - from, span)
  end
  first = first * SHARING
  local function thin_line(s) return SHARING == 1 and first or math.min(first + s - 1, thin_lines - 1) end

  -- What the sink reads is on its way while the products are made, unless it FOLLOWS a store of one thread's. See abreast.lua.
  local stores = {}
  for s = 1, SHARING do
    local function start() return sink.one(args, result, thin_line(s), line) end
    stores[s] = FOLLOWS and function(total) start()(total) end or start()
  end
  local place, read = team.open(from, k, false, WHOLE)
  local us, vs, sums = array(ACC, PER), array(ACC, PER), {}
  for s = 1, SHARING do sums[s] = team.running_sum(ACC) end
  for at = 0, k - 1, team.TILE do
    read(vs, formula.along(wide, args, matrix, line), at)
    for s, sum in ipairs(sums) do
      read(us, formula.along(thin, args, matrix, thin_line(s)), at)
      local tile = common.cast(ACC, 0)
      for j = 0, PER - 1 do
        local product = us[j] * vs[j]
        tile = tile + ((WHOLE or place(j) < k - at) and product or 0)
      end
      sum.add(at, tile)
    end
  end
  for s, store in ipairs(stores) do
    local total = team.sum(ACC, sums[s].total())
    if live and team.rank() == 0 and (s == 1 or first + s <= thin_lines) then store(total) end
  end
end
