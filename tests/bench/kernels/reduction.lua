return function(totals, x)
  local sum = 0
  for i = global_id(), #x - 1, group_size() * group_count() do sum = sum + x[i] end
  sum = group_sum(sum)
  if local_id() == 0 then totals[group_id()] = sum end
end
