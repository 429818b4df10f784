local TILE = 16

-- The matrices are n x n, and n is a multiple of TILE.
return function(c, a, b, n)
  local a_tile, b_tile = shared("f32", TILE * TILE), shared("f32", TILE * TILE)
  local x, y = local_id(0), local_id(1)
  local column, row = global_id(0), global_id(1)
  local sum = 0
  for start = 0, n - 1, TILE do
    a_tile[y * TILE + x] = a[row * n + start + x]
    b_tile[y * TILE + x] = b[(start + y) * n + column]
    barrier()
    for j = 0, TILE - 1 do sum = sum + a_tile[y * TILE + j] * b_tile[j * TILE + x] end
    barrier()
  end
  c[row * n + column] = sum
end
