-- Work on lines of elements. A team of TEAM threads takes one line, a tile at a time, and each
-- thread holds PER elements of the tile, a multiple of 4, in registers.
--
-- A line is STRIDED when its elements lie apart. Neighbouring threads then take neighbouring
-- lines, so that they still read neighbouring addresses.
--
-- A line that is made of whole fours is quickest to read by those. WIDE says whether it is: "always",
-- "never" or "maybe". Lines are PARTED if several teams may share one. A team that lies within a subgroup SHUFFLES.
-- luacheck: read globals BLOCK TEAM PER STRIDED WIDE PARTED RUN SHUFFLES
local common = require "common"
local cast, split = common.cast, common.split
local TEAMS, RADIX = BLOCK / TEAM, 8
local M = {TILE = TEAM * PER}

-- The thread's place in its team.
function M.rank()
  if STRIDED then return idiv(local_id(), TEAMS) else return local_id() % TEAM end
end

-- The team's line, and whether it has one. Spare teams repeat the last line and must store nothing.
function M.line(group, lines)
  local slot
  if STRIDED then slot = local_id() % TEAMS else slot = idiv(local_id(), TEAM) end
  local line = group * TEAMS + slot
  return math.min(line, lines - 1), TEAMS == 1 or line < lines
end

-- An array of the shape [outer, length, inner] has its middle axis cut into parts of chunk
-- elements, which are numbered as [outer, parts, inner]. This returns a part's outer and inner
-- coordinates, its length, and its place along the axis.
function M.part(line, length, inner, parts, chunk)
  local rest, column = line, 0
  if STRIDED then rest, column = split(line, inner) end
  if not PARTED then
    return rest, column, length, 0
  else
    local outer, part = split(rest, parts)
    local from = part * chunk
    return outer, column, math.min(length - from, chunk), from
  end
end

-- Returns three functions for the tile that starts at element `at` of the part of a line from `from` on: the place
-- in the tile of the thread's k-th element, a read and a write. A read has no branch for the end of the
-- part: it repeats elements instead, unless the part is of `whole` tiles. With adjacent, a thread's elements come in runs of four.
function M.open(from, length, adjacent, whole)
  local wide = WIDE == "always" or WIDE == "maybe" and bit.band(length, 3) == 0
  local lead, gap = 4 * M.rank(), 1
  if not (wide or adjacent) then lead, gap = M.rank(), TEAM end
  local function place(k) return lead + idiv(k, 4) * (4 * TEAM) + k % 4 * gap end

  local function read(values, source, at)
    local left = length - at
    if wide then
      for k = 0, PER - 1, 4 do
        values[k], values[k + 1], values[k + 2], values[k + 3] = source.four(from + at + (whole and place(k) or math.min(place(k), left - 4)))
      end
    else
      for k = 0, PER - 1 do values[k] = source.one(from + at + math.min(place(k), left - 1)) end
    end
  end

  -- All that the sink reads is on its way before the first store.
  local function write(sink, at, values)
    local left = length - at
    if wide then
      local stores = {}
      for k = 0, PER - 1, 4 do stores[k] = sink.four(from + at + math.min(place(k), left - 4)) end
      for k = 0, PER - 1, 4 do
        local store = stores[k]
        if place(k) < left then store(values[k], values[k + 1], values[k + 2], values[k + 3]) end
      end
    else
      for k = 0, PER - 1 do
        if place(k) < left then sink.one(from + at + place(k))(values[k]) end
      end
    end
  end

  return place, read, write
end

-- Combines the values of up to RADIX threads whose ranks lie step apart.
local function exchange(type, v, f, step)
  if step >= TEAM then
    return v
  else
    local values, count, gap = shared(type, BLOCK), math.min(TEAM / step, RADIX), step * (STRIDED and TEAMS or 1)
    values[local_id()] = v
    barrier()
    local first = local_id() - idiv(M.rank(), step) % count * gap
    local total = values[first]
    for j = 1, count - 1 do total = f(total, values[first + j * gap]) end
    return total
  end
end

-- Combines v over the team with f, for all its threads. The whole group must call it, and not
-- in a loop. Where the team is the group, over_group serves instead, if given.
function M.combine(type, v, f, over_group)
  if TEAM == BLOCK and over_group then
    return over_group(v)
  elseif SHUFFLES then
    local total = v
    for _, gap in ipairs{1, 2, 4, 8, 16} do
      if gap < TEAM then total = cast(type, f(total, subgroup_xor(total, gap))) end
    end
    return total
  else
    return exchange(type, exchange(type, exchange(type, exchange(type, v, f, 1), f, RADIX), f, RADIX ^ 2), f, RADIX ^ 3)
  end
end

-- A thread's sum of a term for each tile of a line. Rounding errors grow with the length of a running
-- sum, so unless RUN is 0 it is set aside after that many tiles, a power of two.
function M.running_sum(type)
  local total, aside = cast(type, 0), cast(type, 0)
  return {
    add = function(at, term)
      if RUN > 0 and bit.band(at, RUN * M.TILE - 1) == 0 then total, aside = cast(type, 0), aside + total end
      total = total + term
    end,
    total = function() return RUN > 0 and aside + total or total end,
  }
end

function M.sum(type, v)
  return M.combine(type, v, function(a, b) return a + b end, function(a) return group_sum(a) end)
end

return M
