-- Copies a file of cases from standard input to standard output. Each line of
-- "-->" becomes what the lines of code before it return or raise.
-- To add a case, end it with "-->" and keep what lua5.1 makes of the file.

local function show(value, depth)
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\\127-\255]', function(c) return ("\\%03d"):format(c:byte()) end) .. '"'
  elseif type(value) == "table" and depth > 0 then
    local parts = {}
    for k, v in pairs(value) do parts[#parts + 1] = show(k, 0) .. "=" .. show(v, depth - 1) end
    table.sort(parts)
    return "{" .. table.concat(parts, " ") .. "}"
  elseif value == nil or type(value) == "boolean" or type(value) == "number" then
    return value ~= value and "nan" or tostring(value)
  end
  return type(value)
end

local function outcome(ok, ...)
  local parts = {ok and "-->" or "--> error"}
  for i = 1, select("#", ...) do parts[i + 1] = show((select(i, ...)), 3) end
  return table.concat(parts, " ")
end

local function run(code)
  local fn, problem = loadstring(code, "=case")
  if not fn then return outcome(false, problem) end
  return outcome(pcall(setfenv(fn, setmetatable({}, {__index = _G}))))
end

local code = {}
for line in io.lines() do
  if line:find("^%-%->") then
    print(run(table.concat(code, "\n")))
    code = {}
  else
    print(line)
    if line ~= "" and not line:find("^%-%- ") then code[#code + 1] = line end
  end
end
