---@meta _
-- Annotations of what gorun's string library has from Lua 5.3.

---Returns the values as bytes.
---@param format string Such as "<I4 f z".
---@param ... number|string
---@return string
function string.pack(format, ...) end

---Returns how many bytes a format packs. It may not have s or z.
---@param format string
---@return integer
function string.packsize(format) end

---Returns the values that data holds, and then the position after them.
---@param format string
---@param data string
---@param position? integer
---@return any ...
function string.unpack(format, data, position) end
