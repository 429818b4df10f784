-- Prints what the library makes of random patterns, formats, numerals and lists.
-- The generator is the script's own, so that every Lua sees the same input.

local state = tonumber(io.read())
local function random(n)
  state = state * 48271 % 2147483647
  return state % n + 1
end

local function pick(list) return list[random(#list)] end

local function some(list, most)
  local parts = {}
  for i = 1, random(most + 1) - 1 do parts[i] = pick(list) end
  return table.concat(parts)
end

local function report(label, fn, ...)
  local function line(...)
    local parts = {...}
    for i = 1, select("#", ...) do parts[i] = tostring(parts[i]):gsub("%-nan", "nan"):gsub("%c", "?") end
    return table.concat(parts, " | ")
  end
  print(label, line(...), line(pcall(fn, ...)))
end

local function anyNumber()
  local whole = random(2000001) - 1000001
  return pick{whole, whole / 7, whole / 1024, random(9) - 1, whole * 2 ^ (random(200) - 100), random(99) * 2 ^ 44}
end

local items = {"a", "b", "1", " ", ".", "%a", "%d", "%s", "%W", "%p", "[ab]", "[^a]", "[a-c%d]", "[%]-]", "*", "+",
  "-", "?", "(", ")", "()", "(.)", "(%a+)", "%1", "%b()", "%f[%w]", "^", "$", "%.", "[", "]", "%"}
local letters = {"a", "a", "b", "B", "1", " ", "(", ")", ".", "]", "-", "\200"}

local function allMatches(subject, pattern)
  local found = {}
  for first in subject:gmatch(pattern) do found[#found + 1] = first end
  return table.concat(found, ",")
end

local function patterns()
  local subject, pattern = some(letters, 10), some(items, 5)
  report("find", string.find, subject, pattern, random(9) - 4)
  report("match", string.match, subject, pattern)
  report("gsub", string.gsub, subject, pattern, pick{"", "<%0>", "%1%%", "%2"}, random(5))
  report("gmatch", allMatches, subject, pattern)
  report("sub", string.sub, subject, random(25) - 13, random(25) - 13)
  report("byte", string.byte, subject, random(25) - 13, random(25) - 13)
end

local function formats()
  local spec = "%" .. some({"-", "+", " ", "#", "0"}, 3) .. pick{"", "", "1", "8", "25"}
    .. pick{"", "", ".", ".0", ".1", ".5", ".17"}
  local x = anyNumber()
  report("float", string.format, spec .. pick{"e", "E", "f", "g", "G"}, x)
  report("integer", string.format, spec .. pick{"d", "i", "u", "o", "x", "X"}, math.fmod(x, 2 ^ 60))
  report("string", string.format, spec .. "s", some(letters, 8))
end

local function numbers()
  report("tonumber", tonumber, some({"0", "1", "9", ".", "e", "E", "-", "+", "0x", "f", "p", " "}, 5))
  report("mod", function(a, b) return a % b, math.fmod(a, b), a .. "" end, anyNumber(), anyNumber())
  report("pow", math.pow, random(4000) / 100, pick{random(200) - 100, (random(2000) - 1000) / 30})
end

local function lists()
  local list = {}
  for _ = 1, random(12) do
    if random(3) == 1 then
      table.remove(list, random(#list + 2) - 1)
    else
      table.insert(list, random(#list + 1), random(50))
    end
  end
  print(table.concat(list, ","))
  table.sort(list, function(a, b) return a > b end)
  print(table.concat(list, ","))
end

for _ = 1, 1500 do
  patterns()
  formats()
  numbers()
  lists()
end
