-- y[outer, j, column] = x[outer, indices[j], column], with `count` indices, or one NUMBER. INDEX is
-- the type that they are compared in.
--
-- The buffer `axis` is as long as x's axis. Reading it raises the fault for a bad index.
-- luacheck: read globals T INDEX SIGNED NUMBER
local common = require "common"
local split = common.split

return function(y, x, indices, axis, n, count, length, inner)
  common.move(T, y, n, function(i) return i end, function(i)
    local rest, column = split(i, inner)
    local outer, j = split(rest, count)
    local given
    if NUMBER then given = indices else given = indices[j] end
    local index, size = given, common.cast(INDEX, length)
    if SIGNED and index < 0 then index = index + size end
    if index < 0 or index >= size then return axis[given] end
    return x[(outer * length + i32(index)) * inner + column]
  end)
end
