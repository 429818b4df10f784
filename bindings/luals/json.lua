---@meta json
-- Annotations of the module that require "json" gives.

---@class json
---@field null userdata Stands for JSON's null, in lists and objects too.
local json = {}

---Reads JSON. An integer that a Lua number cannot hold is an error, or with big_as_string a string.
---@param text string
---@param options? {big_as_string?: boolean}
---@return any
function json.decode(text, options) end

---Writes JSON, with the keys in order. An empty table is a list, unless it was decoded as an object.
---@param value any
---@param options? {indent?: integer}
---@return string
function json.encode(value, options) end

return json
