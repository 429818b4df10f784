return function(y, x, a)
  local i = global_id()
  if i < #y then y[i] = y[i] + a * x[i] end
end
