-- Copies the n elements of x, which has rows of `width`, into the rows of y, from `offset` on.
-- luacheck: read globals T
local common = require "common"

return function(y, x, n, width, y_width, offset)
  common.move(T, y, n, function(i)
    local row, column = common.split(i, width)
    return row * y_width + offset + column
  end, function(i) return x[i] end)
end
