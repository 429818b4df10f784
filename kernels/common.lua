-- What every operator needs: types by name, and index arithmetic.
local M = {}

function M.cast(type, v)
  if type == "f32" then return f32(v)
  elseif type == "f16" then return f16(v)
  elseif type == "bf16" then return bf16(v)
  elseif type == "f64" then return f64(v)
  elseif type == "i32" then return i32(v)
  elseif type == "u32" then return u32(v)
  elseif type == "i64" then return i64(v)
  elseif type == "u64" then return u64(v)
  elseif type == "i16" then return i16(v)
  elseif type == "u16" then return u16(v)
  elseif type == "i8" then return i8(v)
  elseif type == "u8" then return u8(v)
  elseif type == "f8e4m3" then return f8e4m3(v)
  elseif type == "f8e5m2" then return f8e5m2(v)
  else return bool(v) end
end

-- The least and the greatest value of a type that registers hold.
function M.range(type)
  if type == "i32" then return i32(-0x80000000), i32(0x7fffffff)
  elseif type == "u32" then return u32(0), u32(0xffffffff)
  elseif type == "i64" then return i64(-0x8000000000000000), i64(0x7fffffffffffffff)
  elseif type == "u64" then return u64(0), u64(0xffffffffffffffff)
  else return M.cast(type, -math.huge), M.cast(type, math.huge) end
end

-- The quotient and the remainder of two counts. Unsigned division is the cheaper.
function M.split(i, size)
  local quotient = i32(idiv(u32(i), u32(size)))
  return quotient, i - quotient * size
end

-- An index that an earlier kernel has made. If that one was stopped, this one still reads before it
-- finds out, so whatever the memory held must not lead it outside.
function M.confine(i, size) return i32(math.min(u32(i), u32(size - 1))) end

-- A long matmul's depth k is cut into spans of SPAN, unless that is 0. One launch takes `spans` of them
-- from `from` on, and has a matrix of sums for each, to which later launches add. For such a
-- matrix this returns the product that it belongs to, and where its span starts and stops.
-- luacheck: read globals SPAN
function M.span(matrix, k, spans, from)
  if SPAN == 0 then
    return matrix, 0, k
  else
    local product, span = M.split(matrix, spans)
    local start = from + span * SPAN
    return product, start, math.min(start + SPAN, k)
  end
end

-- Whether a is greater than b, where NaN is greater than any number.
function M.above(a, b) return a > b or (a ~= a and b == b) end

-- Sets y[target(i)] = value(i) for each i below n. A group takes 4 * BLOCK of them, and
-- a thread starts all its reads before its first write.
-- luacheck: read globals BLOCK
function M.move(type, y, n, target, value)
  local first, values = group_id() * (4 * BLOCK), array(type, 4)
  local last = n - first - 1
  for k = 0, 3 do values[k] = value(first + math.min(k * BLOCK + local_id(), last)) end
  for k = 0, 3 do
    local j = k * BLOCK + local_id()
    if j <= last then y[target(first + j)] = values[k] end
  end
end

return M
