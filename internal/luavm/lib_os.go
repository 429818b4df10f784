package luavm

import (
	"os"

	lua "github.com/yuin/gopher-lua"
)

var osFunctions = []entry{
	{"clock", func(c invocation) int { return c.numberResult(processorTime().Seconds()) }},
	{"date", osDate},
	{"difftime", func(c invocation) int { return c.numberResult(float64(c.integer(1) - c.integerOr(2, 0))) }},
	{"execute", unconfined("os.execute", osExecute)},
	{"exit", unconfined("os.exit", osExit)},
	{"getenv", osGetenv},
	{"remove", unconfined("os.remove", func(c invocation) int { return c.outcome(c.string(1), os.Remove(c.string(1))) })},
	{"rename", unconfined("os.rename", osRename)},
	{"setenv", unconfined("os.setenv", func(c invocation) int { return c.outcome("", os.Setenv(c.string(1), c.string(2))) })},
	{"setlocale", osSetLocale},
	{"time", osTime},
	{"tmpname", unconfined("os.tmpname", osTmpName)},
}

func osExit(c invocation) int {
	exit := &Exit{}
	if success, ok := c.arg(1).(lua.LBool); !ok {
		exit.Code = c.integerOr(1, 0)
	} else if !success {
		exit.Code = 1
	}
	panic(abort{exit})
}

func osGetenv(c invocation) int {
	if value, ok := os.LookupEnv(c.string(1)); ok {
		return c.stringResult(value)
	}
	return c.results(lua.LNil)
}

func osRename(c invocation) int { return c.outcome(c.string(1), os.Rename(c.string(1), c.string(2))) }

func osSetLocale(c invocation) int {
	c.option(2, "all", "all", "collate", "ctype", "monetary", "numeric", "time")
	switch c.stringOr(1, "C") {
	case "C", "POSIX", "":
		return c.stringResult("C")
	}
	return c.results(lua.LNil)
}

func osTmpName(c invocation) int {
	created, err := os.CreateTemp("", "lua_")
	if err != nil {
		c.fail("unable to generate a unique filename: %s", reason(err))
	}
	created.Close()
	return c.stringResult(created.Name())
}
