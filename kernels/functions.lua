-- The functions that a Map applies to elements. The caller casts the result to its type.
local M = {}

function M.same(x) return x end
M.kept = M.same
-- This changes no number. But if x is a product, it is the one sum that the compiler fuses it into.
function M.rounded(x) return x + -0.0 end
function M.add(a, b) return a + b end
function M.sub(a, b) return a - b end
function M.mul(a, b) return a * b end
function M.div(a, b) return a / b end
function M.pow(a, b) return math.pow(a, b) end
function M.remainder(a, b) return a % b end
function M.fmod(a, b) return math.fmod(a, b) end
function M.quotient(a, b) return idiv(a, b) end
function M.maximum(a, b) return (a > b or a ~= a) and a or b end
function M.minimum(a, b) return (a < b or a ~= a) and a or b end
function M.where(c, a, b) return c ~= 0 and a or b end

-- As NumPy has it, the remainder of an integer by 0 is 0.
function M.whole_remainder(a, b) return b ~= 0 and a % b or b end
function M.whole_fmod(a, b) return b ~= 0 and math.fmod(a, b) or b end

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

function M.equal(a, b) return a == b end
function M.not_equal(a, b) return a ~= b end
function M.less(a, b) return a < b end
function M.less_equal(a, b) return a <= b end
function M.greater(a, b) return a > b end
function M.greater_equal(a, b) return a >= b end
function M.isnan(x) return x ~= x end

function M.logical_and(a, b) return a ~= 0 and b ~= 0 and 1 or 0 end
function M.logical_or(a, b) return (a ~= 0 or b ~= 0) and 1 or 0 end
function M.logical_xor(a, b) return (a ~= 0) ~= (b ~= 0) end
function M.logical_not(x) return x == 0 end

function M.bitwise_and(a, b) return bit.band(a, b) end
function M.bitwise_or(a, b) return bit.bor(a, b) end
function M.bitwise_xor(a, b) return bit.bxor(a, b) end
function M.bitwise_invert(x) return bit.bnot(x) end
function M.bitwise_left_shift(a, b) return bit.lshift(a, b) end
function M.bitwise_right_shift(a, b) return bit.arshift(a, b) end
function M.unsigned_right_shift(a, b) return bit.rshift(a, b) end

function M.square(x) return x * x end
function M.neg(x) return -x end
function M.abs(x) return math.abs(x) end
function M.sign(x) return x > 0 and 1 or x < 0 and -1 or x end
function M.unsigned_sign(x) return x ~= 0 and 1 or 0 end
function M.floor(x) return math.floor(x) end
function M.ceil(x) return math.ceil(x) end

-- A half goes to the even neighbour.
function M.round(x)
  local below = math.floor(x)
  local odd = 0.5 * below ~= math.floor(0.5 * below)
  return (x - below > 0.5 or x - below == 0.5 and odd) and math.ceil(x) or below
end

function M.exp(x) return math.exp(x) end
function M.expm1(x) return math.expm1(x) end
function M.log(x) return math.log(x) end
function M.log1p(x) return math.log1p(x) end
function M.sqrt(x) return math.sqrt(x) end
function M.rsqrt(x) return rsqrt(x) end
function M.sin(x) return math.sin(x) end
function M.cos(x) return math.cos(x) end
function M.tan(x) return math.tan(x) end
function M.asin(x) return math.asin(x) end
function M.acos(x) return math.acos(x) end
function M.atan(x) return math.atan(x) end
function M.tanh(x) return math.tanh(x) end
function M.erf(x) return erf(x) end
function M.sigmoid(x) return 1 / (1 + math.exp(-x)) end
function M.relu(x) return x < 0 and 0 or x end
function M.gelu_f64(x) return 0.5 * x * (1 + erf(x * 0.70710678118654752)) end
function M.silu(x) return x / (1 + math.exp(-x)) end

-- The normal distribution has 2 ^ (p(a) - 1) of its weight above a, to within 5e-8, where p has these coefficients from the highest power down.
local TAIL = {-1.41663106e-06, 2.3212105e-05, -0.00011361721, -0.000300949405, 0.00726128152, -0.05262018, -0.459172355, -1.15110863}

function M.gelu(x)
  local a, p = math.min(math.abs(f32(x)), 20), f32(TAIL[1])
  for i = 2, #TAIL do p = fma(p, a, TAIL[i]) end
  return fma(-a, math.exp2(fma(p, a, -1)), x < 0 and 0 or f32(x))
end

return M
