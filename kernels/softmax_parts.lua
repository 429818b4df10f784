-- The softmax or log_softmax OP of long lines of SOURCE, in the type ACC and in two launches. A group takes one tile of a line.
-- The first launch has no SINK. It leaves in `summaries` each tile's greatest element, and the sum of its powers measured from that.
-- In the second, each thread reads the summary of one tile of the line, so a line has no more tiles than a group has threads.
-- luacheck: read globals SOURCE SINK OP ACC PER
local cast, formula, team = require("common").cast, require "formula", require "team"
local source, sink = formula.source(SOURCE), SINK and formula.sink(SINK)

return function(summaries, length, parts, ...)
  local args, tile = {...}, group_id()
  local line, _, size, from = team.part(tile, length, 1, parts, team.TILE)
  local place, read, write = team.open(from, size, false)
  local values = array(ACC, PER)
  read(values, formula.along(source, args, line, 0), 0)
  if not SINK then
    local top, sum = values[0], cast(ACC, 0)
    for k = 1, PER - 1 do top = math.max(top, values[k]) end
    top = group_max(top)
    local origin = top == -math.huge and 0 or top -- a tile may be masked as a whole
    for k = 0, PER - 1 do
      local power = math.exp(values[k] - origin)
      sum = sum + (place(k) < size and power or 0)
    end
    sum = group_sum(sum)
    if local_id() == 0 then summaries[2 * tile], summaries[2 * tile + 1] = top, sum end
  else
    local at = 2 * (line * parts + math.min(local_id(), parts - 1))
    local own, sum = summaries[at], summaries[at + 1]
    local top = group_max(own)
    sum = group_sum(local_id() < parts and sum * math.exp(own - top) or 0)
    local shift, scale = math.log(sum), 1 / sum
    for k = 0, PER - 1 do
      if OP == "softmax" then values[k] = math.exp(values[k] - top) * scale else values[k] = values[k] - top - shift end
    end
    write(formula.along(sink, args, line, 0), 0, values)
  end
end
