-- Swaps the two axes that are contiguous in x and in y, through a TILE x TILE square of shared
-- memory, so that reads and writes both run along rows. Padding spreads a column over the banks.
--
-- x has rows of `columns` elements, x_row apart; y has rows of `rows` elements, y_row apart. Two
-- more axes, the inner of `inner` matrices, have the strides x_outer to y_inner.
-- luacheck: read globals ACC T BLOCK TILE
local common = require "common"
local split, STEP = common.split, BLOCK / TILE

return function(y, x, rows, columns, x_row, y_row, inner, x_outer, y_outer, x_inner, y_inner)
  local rest, left = split(group_id(), idiv(columns - 1, TILE) + 1)
  local matrix, top = split(rest, idiv(rows - 1, TILE) + 1)
  local o, i = split(matrix, inner)
  left, top = left * TILE, top * TILE
  local from, to = o * x_outer + i * x_inner + top * x_row + left, o * y_outer + i * y_inner + left * y_row + top
  local height, width = rows - top, columns - left
  local tile, values = shared(ACC, TILE * (TILE + 1)), array(ACC, TILE / STEP)
  local across, down = local_id() % TILE, idiv(local_id(), TILE)
  for k = 0, TILE / STEP - 1 do
    values[k] = x[from + math.min(down + k * STEP, height - 1) * x_row + math.min(across, width - 1)]
  end
  for k = 0, TILE / STEP - 1 do tile[(down + k * STEP) * (TILE + 1) + across] = values[k] end
  barrier()
  for k = 0, TILE / STEP - 1 do values[k] = tile[across * (TILE + 1) + down + k * STEP] end
  for k = 0, TILE / STEP - 1 do
    local row = down + k * STEP
    if row < width and across < height then y[to + row * y_row + across] = common.cast(T, values[k]) end
  end
end
