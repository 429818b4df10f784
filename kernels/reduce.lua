-- One pass of a reduction by the function OP, in the type ACC: each part of a line of SOURCE gives one value to SINK.
--
-- For argmax and argmin that value is an index. Unless this is the LAST pass, `best` gets the element
-- there, for the next pass to reduce. After the FIRST pass the indices come from `earlier`.
--
-- A team takes COLUMNS lines that lie side by side, 1 or 4, and `lines` and `inner` count such sets.
-- With 4, the place along a line is SOURCE's middle coordinate.
-- luacheck: read globals SOURCE SINK OP ACC PER COLUMNS FIRST LAST
local common, formula, functions, team = require "common", require "formula", require "functions", require "team"
local source, sink, cast = formula.source(SOURCE), formula.sink(SINK), common.cast
local beats = OP == "argmax" and common.above or OP == "argmin" and common.below
local FUNCTION = OP == "argmax" and "maximum" or OP == "argmin" and "minimum" or OP
local combine = functions[FUNCTION]

local function identity()
  local least, greatest = common.range(ACC)
  if FUNCTION == "maximum" then return least
  elseif FUNCTION == "minimum" then return greatest
  else return cast(ACC, (OP == "mul" or OP == "logical_and") and 1 or 0) end
end

-- Returns for each column the thread's share of the result, and for an index where it first occurs.
local function fold(args, outer, column, from, length)
  local place, read = team.open(from, length, false)
  local values, totals, wheres = array(ACC, COLUMNS * PER), {}, {}
  for c = 0, COLUMNS - 1 do totals[c], wheres[c] = identity(), 0 end
  for at = 0, length - 1, team.TILE do
    if COLUMNS == 1 then
      read(values, formula.along(source, args, outer, column), at)
    else
      for k = 0, PER - 1 do
        local row = from + at + math.min(place(k), length - at - 1)
        values[k], values[PER + k], values[2 * PER + k], values[3 * PER + k] = source.four(args, outer, row, column)
      end
    end
    for c = 0, COLUMNS - 1 do
      local tile = identity()
      for k = 0, PER - 1 do
        local v = values[c * PER + k]
        if place(k) >= length - at then v = identity() end
        if not beats then
          tile = combine(tile, v)
        elseif beats(v, totals[c]) then
          totals[c], wheres[c] = v, at + place(k)
        end
      end
      if not beats then totals[c] = combine(totals[c], tile) end
    end
  end
  return totals, wheres
end

return function(best, earlier, lines, length, inner, parts, chunk, ...)
  local args = {...}
  -- Going backwards starts on what is still in the cache, and leaves there what a scan reads first.
  local line, live = team.line(group_count() - 1 - group_id(), lines)
  local outer, column, size, from = team.part(line, length, inner, parts, chunk)
  local stores = {}
  for c = 0, COLUMNS - 1 do stores[c] = sink.one(args, line * COLUMNS + c) end
  local totals, wheres = fold(args, outer, column * COLUMNS, from, size)
  for c = 0, COLUMNS - 1 do
    local store, mine, where, total = stores[c], totals[c], wheres[c]
    if OP == "add" then total = team.sum(ACC, mine) else total = team.combine(ACC, mine, combine) end
    if beats then
      if beats(total, mine) then where = size end
      where = from + team.combine("i32", where, functions.minimum)
    end
    if live and team.rank() == 0 then
      if not beats then
        store(total)
      else
        if not LAST then best[line * COLUMNS + c] = total end
        if FIRST then store(where) else store(earlier[((outer * length + where) * inner + column) * COLUMNS + c]) end
      end
    end
  end
end
