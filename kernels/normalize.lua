-- Normalizes each line of SOURCE by the function OP, in the type ACC, for SINK. A line that is HELD fits
-- one tile and is read once; a longer one is read again for each pass. With FEW lines, each thread has one four.
-- luacheck: read globals SOURCE SINK OP ACC PER HELD FEW
local cast, formula, team = require("common").cast, require "formula", require "team"
local source, sink = formula.source(SOURCE), formula.sink(SINK)

local function greater(a, b) return math.max(a, b) end

return function(lines, length, inner, eps, ...)
  local args = {...}
  local line, live = team.line(group_id(), lines)
  local outer, column = team.part(line, length, inner)
  local x, y = formula.along(source, args, outer, column), formula.along(sink, args, outer, column)
  local place, read, write = team.open(0, length, false)
  local values = array(ACC, PER)
  if HELD then read(values, x, 0) end
  if FEW then
    local started = y.four(math.min(place(0), length - 4))
    y = {four = function() return started end}
  end

  -- Calls visit for each tile, with values loaded, and passes a running total along.
  local function each_tile(total, visit)
    if HELD then
      return visit(total, 0)
    else
      for at = 0, length - 1, team.TILE do
        read(values, x, at)
        total = visit(total, at)
      end
      return total
    end
  end

  local function sum(term)
    local function of_tile(at)
      local tile = cast(ACC, 0)
      for k = 0, PER - 1 do
        local v = term(k)
        tile = tile + (place(k) < length - at and v or 0)
      end
      return tile
    end
    if HELD then
      return team.sum(ACC, of_tile(0))
    else
      local running = team.running_sum(ACC)
      for at = 0, length - 1, team.TILE do
        read(values, x, at)
        running.add(at, of_tile(at))
      end
      return team.sum(ACC, running.total())
    end
  end

  local function store(result)
    each_tile(0, function(_, at)
      for k = 0, PER - 1 do values[k] = result(k) end
      if live then write(y, at, values) end
      return 0
    end)
  end

  if OP == "softmax" or OP == "log_softmax" then
    local top = team.combine(ACC, each_tile(cast(ACC, -math.huge), function(most)
      for k = 0, PER - 1 do most = greater(most, values[k]) end
      return most
    end), greater, function(v) return group_max(v) end)
    local function raised(k) return math.exp(values[k] - top) end
    if OP == "log_softmax" then
      local shift = math.log(sum(raised))
      store(function(k) return values[k] - top - shift end)
    else
      local scale = 1 / sum(function(k)
        values[k] = raised(k)
        return values[k]
      end)
      store(function(k) return (HELD and values[k] or raised(k)) * scale end)
    end
  else
    local n, origin, mean = cast(ACC, length), cast(ACC, 0), cast(ACC, 0)
    local function value(k)
      if HELD then return values[k] else return values[k] - origin end
    end
    if OP == "standard" then
      -- Measured from one of their own, equal values are exactly 0, and close ones keep their digits.
      origin = x.one(0)
      if HELD then
        for k = 0, PER - 1 do values[k] = values[k] - origin end
      else
        -- In a long line that one may lie very many deviations from the others.
        origin = origin + sum(value) / n
      end
      mean = sum(value) / n
    end
    local scale = 1 / math.sqrt(sum(function(k) return (value(k) - mean) ^ 2 end) / n + eps)
    store(function(k) return (value(k) - mean) * scale end)
  end
end
