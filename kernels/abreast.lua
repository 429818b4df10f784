-- Several kernels as one launch, in which each of the MEMBERS takes a `row` of the grid. A member has its `file` and its `constants`,
-- the `places` of its arguments among this kernel's, and the place of the count of its `groups`, which the row may exceed.
-- Two in one row run in turn. Each thread of the second, which FOLLOWS, may read what that same thread has stored in the first.
-- luacheck: read globals MEMBERS instance
local bodies = {}
for i, member in ipairs(MEMBERS) do bodies[i] = instance(member.file, member.constants) end

return function(...)
  local args = {...}
  for i, member in ipairs(MEMBERS) do
    if group_id(1) == member.row and group_id() < args[member.groups] then
      local own = {}
      for at, place in ipairs(member.places) do own[at] = args[place] end
      bodies[i](unpack(own))
    end
  end
end
