package luavm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/luavm/compiler"
)

var loaderFunctions = []entry{
	{"dofile", loadDoFile},
	{"load", loadPieces},
	{"loadfile", func(c invocation) int { return c.loadResults(c.loadFileArgument()) }},
	{"loadstring", loadString},
	{"module", loadModule},
	{"require", loadRequire},
}

var packageFunctions = []entry{
	{"loadlib", func(c invocation) int {
		return c.results(lua.LNil, lua.LString("C modules cannot be loaded"), lua.LString("absent"))
	}},
	{"seeall", packageSeeAll},
}

// finishPackage keeps a host's own preloads, searchers and path.
func (m *machine) finishPackage(lib *lua.LTable) {
	m.packages, m.loading = lib, m.main.state().NewUserData()
	loaders, ok := lib.RawGetString("loaders").(*lua.LTable)
	if !ok {
		loaders = newTable(2, 0)
		loaders.Append(m.function(searchPreload))
		loaders.Append(m.function(searchPath))
		lib.RawSetString("loaders", loaders)
		lib.RawSetString("loaded", m.loaded())
		lib.RawSetString("preload", newTable(0, 0))
		lib.RawSetString("cpath", lua.LString(""))
		lib.RawSetString("config", lua.LString(string(filepath.Separator)+"\n;\n?\n!\n-"))
	}
	searchers := []builtin{searchPreload, searchPath}
	for i := 1; ok && i <= loaders.Len() && len(searchers) > 0; i++ {
		if isStandard(loaders.RawGetInt(i)) {
			loaders.RawSetInt(i, m.function(searchers[0]))
			searchers = searchers[1:]
		}
	}
	var templates []string
	if dir := m.searchDir(); dir != "" || m.options.FS != nil {
		templates = []string{dir + "?.lua", dir + "?/init.lua"}
	}
	defaults := strings.Split(lua.LuaPathDefault, ";")
	for own := range strings.SplitSeq(lua.LVAsString(lib.RawGetString("path")), ";") {
		if own != "" && !slices.Contains(defaults, own) && !slices.Contains(templates, own) {
			templates = append(templates, own)
		}
	}
	lib.RawSetString("path", lua.LString(strings.Join(templates, ";")))
}

// searchDir is what the default templates start with. A confined state's paths
// are all relative to Dir already.
func (m *machine) searchDir() string {
	if m.options.Dir == "" || m.options.FS != nil {
		return ""
	}
	return strings.TrimSuffix(m.options.Dir, string(filepath.Separator)) + string(filepath.Separator)
}

// chunkName is what messages call a chunk that a script loads.
func chunkName(origin string) string {
	if strings.HasPrefix(origin, "=") || strings.HasPrefix(origin, "@") {
		return origin[1:]
	}
	const most = 43
	line := origin[:min(len(origin), most)]
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	if len(line) < len(origin) {
		line += "..."
	}
	return `[string "` + line + `"]`
}

func (c invocation) compile(origin, text string) (*lua.LFunction, error) {
	defer func(before int) { c.m.scratch = before }(c.m.scratch)
	proto, err := compiler.CompileWithin(strings.Clone(chunkName(origin)), origin, text, c.m.hold)
	if err != nil {
		return nil, err
	}
	return c.state().NewFunctionFromProto(proto), nil
}

func (c invocation) compileFrom(origin string, source io.Reader) (*lua.LFunction, error) {
	text, err := c.readBytes(bufio.NewReader(source), MaxSource+1)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %s", origin[1:], reason(err))
	}
	return c.compile(origin, text.String())
}

func (c invocation) loadResults(fn *lua.LFunction, err error) int {
	if err != nil {
		return c.newResults(lua.LNil, lua.LString(err.Error()))
	}
	return c.results(fn)
}

func loadString(c invocation) int {
	text := c.string(1)
	return c.loadResults(c.compile(c.stringOr(2, text), text))
}

func loadPieces(c invocation) int {
	origin, reader := c.stringOr(2, "=(load)"), c.function(1)
	var text strings.Builder
	start := mark{c.currentFrame, c.reg.top}
	failure := c.catch(func() {
		for text.Len() <= MaxSource {
			value := c.m.apply(c.thread, reader)
			piece, ok := toString(value)
			if !ok && !isNil(value) {
				c.Fail("reader function must return a string")
			}
			if piece == "" {
				return
			}
			c.append(&text, piece)
		}
	})
	if failure != nil {
		c.unwind(start.frame, start.base)
		return c.results(lua.LNil, failure)
	}
	return c.loadResults(c.compile(origin, text.String()))
}

// loadFileArgument loads the file that the first argument names, or standard input.
func (c invocation) loadFileArgument() (*lua.LFunction, error) {
	if !c.has(1) {
		return c.compileFrom("=stdin", c.m.stdin().buffered())
	}
	source, path, err := c.m.open(c.string(1))
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %s", c.string(1), reason(err))
	}
	defer source.Close()
	return c.compileFrom("@"+path, source)
}

func loadDoFile(c invocation) int {
	fn, err := c.loadFileArgument()
	if err != nil {
		c.raise(lua.LString(err.Error()))
	}
	before := c.count()
	c.push(fn)
	c.m.call(c.thread, 0, lua.MultRet)
	return c.count() - before
}

// packageField returns a field of the package library, if the state has one.
func (c invocation) packageField(name string) lua.LValue {
	if c.m.packages == nil {
		return lua.LNil
	}
	return c.m.packages.RawGetString(name)
}

func (c invocation) packageTable(name string) *lua.LTable {
	tb, ok := c.packageField(name).(*lua.LTable)
	if !ok {
		c.fail("'package.%s' must be a table", name)
	}
	return tb
}

func searchPreload(c invocation) int {
	name := c.string(1)
	if loader := c.state().GetTable(c.packageTable("preload"), lua.LString(name)); !isNil(loader) {
		return c.results(loader)
	}
	return c.stringResult("\n\tno field package.preload['" + name + "']")
}

func searchPath(c invocation) int {
	name := c.string(1)
	var tried strings.Builder
	for _, candidate := range c.candidates(name) {
		var path string
		source, _, err := fileio.OpenAnyCase(candidate, func(name string) (f fs.File, err error) {
			f, path, err = c.m.open(name)
			return f, err
		})
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			fmt.Fprintf(&tried, "\n\tno file '%s'", candidate)
			continue
		} else if err != nil {
			fmt.Fprintf(&tried, "\n\tcannot open '%s': %s", candidate, reason(err))
			continue
		}
		fn, err := c.compileFrom("@"+path, source)
		source.Close()
		if err != nil {
			c.fail("error loading module '%s' from file '%s':\n\t%v", name, path, err)
		}
		return c.results(fn)
	}
	return c.stringResult(tried.String())
}

// candidates fills in package.path. A "?" or ";" in the script's own directory
// is part of its name.
func (c invocation) candidates(module string) []string {
	const placeholder = "\x00"
	templates, ok := toString(c.packageField("path"))
	if !ok {
		c.Fail("'package.path' must be a string")
	}
	dir := c.m.searchDir()
	if strings.ContainsAny(dir, "?;") {
		templates = strings.ReplaceAll(templates, dir, placeholder)
	}
	fill := strings.NewReplacer("?", strings.ReplaceAll(module, ".", "/"), placeholder, dir)
	filled := float64(strings.Count(templates, "?")) * float64(len(module))
	c.m.checkLength(c.thread, filled)
	c.m.hold(2 * (int(filled) + len(templates) + strings.Count(templates, ";")*valueBytes))
	paths := strings.FieldsFunc(templates, func(r rune) bool { return r == ';' })
	for i, template := range paths {
		paths[i] = fill.Replace(template)
	}
	return paths
}

// loadRequire forgets a module that failed, so that it can be tried again.
func loadRequire(c invocation) int {
	name, loaded := c.string(1), c.m.loaded()
	if module := loaded.RawGetString(name); module == c.m.loading {
		c.fail("loop or previous error loading module '%s'", name)
	} else if isTrue(module) {
		return c.results(module)
	}
	loader := c.findLoader(name)
	c.m.set(tableOf(loaded), lua.LString(name), c.m.loading)
	defer func() {
		if loaded.RawGetString(name) == c.m.loading {
			c.m.removeEntry(tableOf(loaded), lua.LString(name))
		}
	}()
	if module := c.m.apply(c.thread, loader, lua.LString(name)); !isNil(module) {
		loaded.RawSetString(name, module)
	} else if loaded.RawGetString(name) == c.m.loading {
		loaded.RawSetString(name, lua.LTrue)
	}
	return c.results(loaded.RawGetString(name))
}

func (c invocation) findLoader(name string) *lua.LFunction {
	searchers := tableOf(c.packageTable("loaders"))
	var tried strings.Builder
	for i := 1; !isNil(searchers.item(i)); i++ {
		switch found := c.m.apply(c.thread, searchers.item(i), lua.LString(name)).(type) {
		case *lua.LFunction:
			return found
		case lua.LString:
			c.append(&tried, string(found))
		}
	}
	if module := c.m.provided.RawGetString(name); !isNil(module) {
		return c.m.function(func(c invocation) int { return c.results(module) })
	}
	c.fail("module '%s' not found:%s", name, tried.String())
	return nil
}

func loadModule(c invocation) int {
	name, loaded := c.string(1), c.m.loaded()
	module, ok := loaded.RawGetString(name).(*lua.LTable)
	if !ok {
		if module, ok = c.state().FindTable(c.Env, name, 1).(*lua.LTable); !ok {
			c.fail("name conflict for module '%s'", name)
		}
		c.m.allocate((strings.Count(name, ".") + 1) * (tableBytes + hashBytes + entryBytes))
		loaded.RawSetString(name, module)
	}
	if isNil(module.RawGetString("_NAME")) {
		module.RawSetString("_M", module)
		module.RawSetString("_NAME", lua.LString(name))
		module.RawSetString("_PACKAGE", lua.LString(name[:strings.LastIndexByte(name, '.')+1]))
	}
	caller := c.currentFrame.Parent
	if !caller.isLua() {
		c.Fail("'module' not called from a Lua function")
	}
	caller.Fn.Env = module
	for n := 2; n <= c.count(); n++ {
		c.m.apply(c.thread, c.arg(n), module)
	}
	return 0
}

func packageSeeAll(c invocation) int {
	module := c.table(1)
	if c.metatable(module) == nil {
		module.Metatable = newTable(0, 1)
	}
	c.metatable(module).RawSetString("__index", c.Env)
	return 0
}
