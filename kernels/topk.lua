-- topk is a merge sort of indices that keeps only the first k of each run. A run stands for `span`
-- elements of a row, and has room for `keep` indices.
--
-- The FIRST pass sorts each run in shared memory, and the others merge the runs of `earlier` in
-- pairs. The LAST leaves one run for each row, and also writes the values.
-- luacheck: read globals T ACC BLOCK FIRST LAST
local common = require "common"
local split, SLOTS = common.split, 2 * BLOCK

local function precedes(a, i, b, j) return common.above(a, b) or (not common.above(b, a) and i < j) end

-- A bitonic network, on each span of the slots. The span is a power of two.
local function sort_slots(keys, order, span)
  local size = 2
  while size <= span do
    local gap = idiv(size, 2)
    while gap > 0 do
      local low = 2 * local_id() - bit.band(local_id(), gap - 1)
      local high = 2 * gap == size and bit.bxor(low, size - 1) or low + gap
      local a, i, b, j = keys[low], order[low], keys[high], order[high]
      if precedes(b, j, a, i) then keys[low], order[low], keys[high], order[high] = b, j, a, i end
      barrier()
      gap = idiv(gap, 2)
    end
    size = 2 * size
  end
end

local function sort(put, x, rows, length, span, keep)
  local keys, order, runs = shared(ACC, SLOTS), shared("i32", SLOTS), idiv(length - 1, span) + 1
  local function locate(slot)
    local run, rank = split(slot, span)
    return group_id() * idiv(SLOTS, span) + run, rank
  end
  for slot = local_id(), SLOTS - 1, BLOCK do
    local run, rank = locate(slot)
    local row, part = split(run, runs)
    local index, key = part * span + rank, common.range(ACC)
    if row < rows and index < length then key = x[row * length + index] end
    keys[slot], order[slot] = key, index
  end
  barrier()
  sort_slots(keys, order, span)
  for slot = local_id(), SLOTS - 1, BLOCK do
    local run, rank = locate(slot)
    if run < rows * runs and rank < keep then put(run * keep + rank, keys[slot], order[slot]) end
  end
end

-- A thread takes one index, and counts those of the other run that precede it.
local function merge(put, x, earlier, rows, length, span, keep, merged_keep)
  local runs = idiv(length - 1, span) + 1
  local run, rank = split(global_id(), keep)
  local row, part = split(run, runs)
  local function filled(p) return p < runs and math.min(length - p * span, keep) or 0 end
  if row >= rows or rank >= filled(part) then return end
  local index, other = earlier[global_id()], bit.bxor(part, 1)
  local function key_of(i) return x[row * length + common.confine(i, length)] end
  local key, low, high = key_of(index), 0, filled(other)
  while low < high do
    local middle = low + idiv(high - low, 2)
    local j = earlier[(row * runs + other) * keep + middle]
    if precedes(key_of(j), j, key, index) then low = middle + 1 else high = middle end
  end
  if rank + low < merged_keep then
    put((row * idiv(runs + 1, 2) + idiv(part, 2)) * merged_keep + rank + low, key, index)
  end
end

return function(indices, values, x, earlier, rows, length, span, keep, merged_keep)
  local function put(at, key, index)
    indices[at] = index
    if LAST then values[at] = common.cast(T, key) end
  end
  if FIRST then
    sort(put, x, rows, length, span, keep)
  else
    merge(put, x, earlier, rows, length, span, keep, merged_keep)
  end
end
