-- The elementwise operators, on one element. The caller casts the result to its type.
local M = {}

function M.add(a, b) return a + b end
function M.sub(a, b) return a - b end
function M.mul(a, b) return a * b end
function M.div(a, b) return a / b end
function M.pow(a, b) return math.pow(a, b) end
function M.maximum(a, b) return (a > b or a ~= a) and a or b end
function M.minimum(a, b) return (a < b or a ~= a) and a or b end

-- A negative exponent gives the whole part of the power.
function M.whole_pow(a, b)
  local power, square, bits = a - a + 1, a, b
  if b < 0 then
    bits = bit.band(b, 1)
    if math.abs(a) ~= 1 then power = 0 end
  end
  while bits ~= 0 do
    if bit.band(bits, 1) ~= 0 then power = power * square end
    square, bits = square * square, bit.rshift(bits, 1)
  end
  return power
end

function M.cast(x) return x end
function M.square(x) return x * x end
function M.neg(x) return -x end
function M.abs(x) return math.abs(x) end
function M.exp(x) return math.exp(x) end
function M.log(x) return math.log(x) end
function M.sqrt(x) return math.sqrt(x) end
function M.tanh(x) return math.tanh(x) end
function M.sigmoid(x) return 1 / (1 + math.exp(-x)) end
function M.relu(x) return x < 0 and 0 or x end
function M.gelu(x) return 0.5 * x * (1 + erf(x * 0.70710678118654752)) end
function M.silu(x) return x / (1 + math.exp(-x)) end

return M
