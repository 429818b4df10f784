package config

import (
	"os"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
)

// variable ties an environment variable to a key.
type variable struct {
	name       string
	table, key string // table is empty at the top level
	parse      func(text string) (any, error)
}

// variables lists the stronger of two that share a key first.
var variables = []variable{
	{"GORUN_BACKEND", "", "backend", parseName},
	{"GORUN_REQUIRE_GPU", "", "require_gpu", parseBool},
	{"GORUN_VIRTUAL_PER_PHYSICAL", "", keyPerPhysical, parseNumber},
	{"GORUN_VIRTUAL_DEVICES", "", keyDevices, parseDevices},
	{"GORUN_MEMORY_FRACTION", "", keyFraction, parseNumber},
	{"GORUN_PARTITION_COMPUTE", "", keyPartition, parseBool},
	{"GORUN_PREALLOCATE", "", "preallocate", parseBool},
	{"GORUN_STATIC_MEMORY_POLICY", "", keyPolicy, parseNumber},
	{"GE_USE_STATIC_MEMORY", "", keyPolicy, parseNumber},
	{"GORUN_CPU_DEVICES", "", "cpu_devices", parseNumber},
	{"GORUN_SANITIZE", "", "sanitize", parseBool},
	{"GORUN_CPU_CODE", "", "cpu_code", parseName},
	{"GORUN_TILES", "", "tiles", parseName},
	{"GORUN_VULKAN_MODE", "vulkan", "mode", parseName},
	{"GORUN_VULKAN_STAGING", "vulkan", "staging", parseName},
	{"GORUN_VULKAN_VALIDATION", "vulkan", "validation", parseBool},
}

// Environment returns the settings that the process's environment gives,
// checked, in the form that [Config.Apply] takes.
//
// Each key has the variable GORUN_ and its name in capitals, such as
// GORUN_BACKEND and GORUN_VULKAN_MODE; GORUN_VIRTUAL_DEVICES holds a TOML
// array. GE_USE_STATIC_MEMORY stands in for GORUN_STATIC_MEMORY_POLICY. An
// empty variable counts as unset. The key visible_devices has no variable:
// GORUN_VISIBLE_DEVICES is a mask, which decides what the platform ids mean.
func Environment() (map[string]any, error) {
	settings := map[string]any{}
	names := map[any]string{} // by key, the variable that gave it
	for _, v := range variables {
		text := strings.TrimSpace(os.Getenv(v.name))
		if text == "" || names[v.key] != "" {
			continue
		}
		value, err := v.parse(text)
		if err != nil {
			return nil, base.Prefix(err, "%s", v.name)
		}
		v.store(settings, value)
		names[v.key] = v.name
	}
	if chosen := divisionsIn(settings); len(chosen) > 1 {
		return nil, exclusionError(names[chosen[0]], names[chosen[1]])
	}
	_, err := Config{}.lay(settings)
	if err == nil {
		return settings, nil
	}
	for _, step := range pathOf(err) {
		if name := names[step]; name != "" {
			return nil, base.Prefix(err, "%s", name)
		}
	}
	return nil, err
}

func (v variable) store(settings map[string]any, value any) {
	if v.table == "" {
		settings[v.key] = value
		return
	}
	table, ok := settings[v.table].(map[string]any)
	if !ok {
		table = map[string]any{}
		settings[v.table] = table
	}
	table[v.key] = value
}

func parseName(text string) (any, error) { return strings.ToLower(text), nil }

func parseBool(text string) (any, error) {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	default:
		return nil, mismatch(text, "1, true, yes or on, or else 0, false, no or off")
	}
}

// parseNumber leaves other text as it is, for the key's own check to refuse
// with the range that it allows.
func parseNumber(text string) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f, nil
	}
	return text, nil
}

func parseDevices(text string) (any, error) {
	const want = `a TOML array such as [{memory_limit = "1GiB"}, {}]`
	doc, err := parseTOML(keyDevices + " = " + text)
	if err != nil {
		return nil, mismatch(text, "%s: %v", want, err)
	}
	if len(doc.settings) != 1 {
		return nil, mismatch(text, "%s, and nothing after it", want)
	}
	return doc.settings[keyDevices], nil
}
