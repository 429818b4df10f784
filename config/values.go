package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorun-gpu/gorun/internal/base"
)

// exactName is a name that must already be in its stored spelling.
type exactName string

func setName(dst *string, v any, allowed ...string) error {
	var name string
	switch v := v.(type) {
	case string:
		name = strings.ToLower(strings.TrimSpace(v))
	case exactName:
		name = string(v)
	}
	if !slices.Contains(allowed, name) {
		return mismatch(v, `one of "%s"`, strings.Join(allowed, `", "`))
	}
	*dst = name
	return nil
}

func setBool(dst *bool, v any) error {
	b, ok := v.(bool)
	if !ok {
		return mismatch(v, "true or false%s", unquoteHint(v))
	}
	*dst = b
	return nil
}

func setInt(dst *int, v any, lo, hi int64) error {
	n, ok := asWhole(v)
	if !ok || n < lo || n > hi {
		return mismatch(v, "a whole number from %d to %d%s", lo, hi, unquoteHint(v))
	}
	*dst = int(n)
	return nil
}

func setFraction(dst *float64, v any) error {
	f, _ := v.(float64)
	if n, ok := asWhole(v); ok {
		f = float64(n)
	}
	if math.IsNaN(f) || f <= 0 || f > 1 {
		return mismatch(v, "a number above 0 and at most 1%s", unquoteHint(v))
	}
	*dst = f
	return nil
}

func setSize(dst *int64, v any) error {
	n, _ := asWhole(v)
	if text, ok := v.(string); ok {
		var err error
		if n, err = base.ParseSize(text); err != nil {
			return err
		}
	}
	if n < 1 || n > base.MaxSize {
		return mismatch(v, `a whole number of bytes from 1 to %s, or text such as "512MiB"`, base.FormatSize(base.MaxSize))
	}
	*dst = n
	return nil
}

// asWhole also takes a float without a fraction: Lua has no other numbers.
func asWhole(v any) (int64, bool) {
	switch v := v.(type) {
	case int:
		return int64(v), true
	case int64:
		return v, true
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 0x1p63 {
			return int64(v), true
		}
	}
	return 0, false
}

func asList(v any) ([]any, bool) {
	if tables, ok := v.([]map[string]any); ok {
		list := make([]any, len(tables))
		for i, table := range tables {
			list[i] = table
		}
		return list, true
	}
	list, ok := v.([]any)
	return list, ok
}

// asTable also takes an empty list: Lua cannot tell it from an empty table.
func asTable(v any) (map[string]any, bool) {
	if list, ok := v.([]any); ok {
		return nil, len(list) == 0
	}
	table, ok := v.(map[string]any)
	return table, ok
}

// unquoteHint names the cure for a number or a boolean that was given as text.
func unquoteHint(v any) string {
	text, _ := v.(string)
	if _, err := strconv.ParseFloat(text, 64); err == nil || text == "true" || text == "false" {
		return ", without quotes"
	}
	return ""
}

func mismatch(got any, want string, args ...any) error {
	return base.Invalidf("got %s, want %s", describe(got), fmt.Sprintf(want, args...))
}

func describe(v any) string {
	if n, ok := asWhole(v); ok {
		return strconv.FormatInt(n, 10)
	}
	switch v := v.(type) {
	case nil:
		return "nil"
	case bool:
		return strconv.FormatBool(v)
	case float64:
		return base.FormatNumber(v)
	case string:
		return base.Quote(v)
	case exactName:
		return base.Quote(string(v))
	case []any, []map[string]any:
		return "a list"
	case map[string]any:
		return "a table"
	case time.Time:
		return "a date or time"
	default:
		return fmt.Sprintf("a value of type %T", v)
	}
}
