-- Runs under busted and under gorun. Each test's name says its verdict.
-- luacheck: std +busted, globals assert
local function passes(name, fn) it("pass: " .. name, fn) end
local function fails(name, fn) it("fail: " .. name, fn) end
local function raises(value) return function() error(value) end end
local function nothing() end

describe("assertions", function()
  local always = {__eq = function() return true end}
  local loop, other_loop = {}, {}
  loop[1], other_loop[1] = loop, other_loop
  local function named(text) return setmetatable({}, {__tostring = function() return text end}) end

  -- Each row holds or not as it stands, and the other way round when negated.
  local rows = {
    {true, "True", true}, {false, "True", 1}, {true, "False", false}, {false, "False", nil, n = 1},
    {true, "truthy", 0}, {false, "truthy", false}, {true, "falsy", nil, n = 1}, {false, "falsy", ""},
    {true, "Nil", nil, n = 1}, {false, "Nil", false}, {true, "Nil"},
    {true, "number", 1}, {false, "number", "1"}, {true, "string", ""}, {true, "table", {}}, {true, "boolean", false},
    {true, "Function", print}, {true, "thread", coroutine.create(nothing)}, {true, "userdata", io.stdout},
    {true, "equal", 1, 1}, {false, "equal", 1, "1"}, {false, "equals", {}, {}}, {false, "equal", 0 / 0, 0 / 0},
    {true, "equal", nil, nil, n = 2}, {true, "equal", setmetatable({1}, always), setmetatable({2}, always)},
    {false, "equal", 1, 2, "a message"},
    {true, "same", {1, {a = 2}}, {1, {a = 2}}}, {false, "same", {1}, {1, 2}}, {false, "same", {1, 2}, {1}},
    {false, "same", {a = false}, {}}, {false, "same", {0 / 0}, {0 / 0}}, {true, "same", "a", "a"}, {false, "same", {}, 1},
    {true, "same", loop, other_loop}, {false, "same", setmetatable({1}, always), setmetatable({2}, always)},
    {true, "same", {setmetatable({1}, always)}, {setmetatable({2}, always)}},
    {true, "same", {a = 1}, setmetatable({}, {__index = {a = 1}})},
    {true, "near", 1, 1.05, 0.1}, {false, "near", 1, 1.2, 0.1}, {true, "near", "1", 1, 0},
    {true, "unique", {1, 2}}, {false, "unique", {1, 2, 1}}, {true, "unique", {{}, {}}}, {false, "unique", {{}, {}}, true},
    {true, "matches", "^a.c$", "abc"}, {false, "matches", "^b", "abc"}, {true, "match", "^b", "abc", 2},
    {false, "matches", "a.c", "abc", 1, true}, {true, "matches", "a.c", "a.c", nil, true, n = 4},
    {true, "matches", "2", 123}, {true, "matches", "text", named("a text")}, {false, "matches", "x", "abc", "a message"},
    {true, "error", raises("boom")}, {false, "errors", nothing}, {true, "error", raises("boom"), "boom"},
    {false, "error", raises("boom!"), "boom"}, {true, "error", raises({code = 1}), {code = 1}},
    {false, "error", raises({code = 1}), {code = 2}}, {true, "error", raises(42), 42}, {true, "error", raises(nil)},
    {true, "error", raises(named("boom")), "boom"}, {false, "error", nothing, "boom"},
    {true, "error_matches", raises("boom 12"), "^boom %d+$"}, {false, "error_matches", raises("boom"), "bang"},
    {false, "matches_error", nothing, "."},
  }
  for i, row in ipairs(rows) do
    local name, last = row[2] .. " " .. i, row.n and row.n + 2 or #row
    local plain, negated = row[1] and passes or fails, row[1] and fails or passes
    plain(name, function() assert.is[row[2]](unpack(row, 3, last)) end)
    negated("not " .. name, function() assert.is_not[row[2]](unpack(row, 3, last)) end)
  end

  passes("spellings", function()
    assert.is_true(true)
    assert.is_nil(nil)
    assert.is_not_nil(false)
    assert.are_not.equal(1, 2)
    assert.are.Not.same({1}, {2})
    assert.has_no.errors(nothing)
    assert.does_not_match("x", "y")
    assert.not_not_equal(1, 1)
    assert.message("unseen").are.equal(1, 1)
  end)
  passes("results", function()
    assert.are.same({5, "m"}, {assert(5, "m")})
    assert.are.same({"1", "2"}, {assert.matches("(%d)(%d)", "a12")})
    assert.are.equal("boom", (assert.has_error(raises("boom"))))
    assert.are.equal(7, (assert.truthy(7)))
  end)
  passes("a caught failure", function() assert.is_false((pcall(assert.are.equal, 1, 2))) end)
  passes("in a coroutine", function() assert.is_false((coroutine.resume(coroutine.create(function() assert.is_true(1) end)))) end)
  fails("plain assert", function() assert(nil, "no") end)
  fails("an error", raises({}))
  fails("a misspelt word", function() assert.are.eqaul(1, 1) end)
  fails("too few arguments", function() assert.are_not.equal(1) end)
  fails("matches of nil", function() assert.no_match("a", nil) end)
end)

describe("hooks", function()
  local log = {}
  local function note(word) return function() log[#log + 1] = word end end
  setup(note("setup"))
  before_each(note("before"))
  after_each(note("after"))
  passes("first", function() finally(note("finally")) end)
  describe("inner", function()
    note("body")()
    teardown(note("teardown"))
    lazy_setup(note("lazy"))
    lazy_teardown(note("unlazy"))
    after_each(note("inner-after"))
    fails("second", raises("no"))
    before_each(note("inner-before"))
  end)
  context("with no test", function() lazy_setup(note("never")) end)
  passes("order", function()
    assert.are.equal("setup before finally after body lazy before inner-before inner-after after unlazy teardown before",
      table.concat(log, " "))
  end)
end)

-- luacheck: ignore 11 122 131
describe("globals", function()
  setup(function() from_setup = 1 end)
  passes("are set", function() from_test, from_setup, _G.explicit = 1, 2, 3 end)
  passes("last for their test", function() assert.are.same({[2] = 1, [3] = 3}, {from_test, from_setup, explicit}) end)
  insulate("insulated", function() passes("sets", function() _G.hidden, package.loaded.hidden = 1, 1 end) end)
  passes("are restored", function() assert.is_nil(hidden or package.loaded.hidden) end)
end)

describe("pending", function()
  pending("skip: declared")
  pending("skip: with a body", raises("no"))
end)

describe("tagged #outer", function()
  passes("plain", nothing)
  fails("also #slow", raises("no"))
  describe("#gpu", function() test("pass: deep #slower", nothing) end)
end)
