package main

import (
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// expandWildcards does for * and ? what a shell on Windows leaves to the program. Case plays no part, and a pattern that matches nothing stays.
func expandWildcards(paths []string) (expanded []string) {
	if runtime.GOOS != "windows" {
		return paths
	}
	letter := regexp.MustCompile(`\pL`)
	for _, path := range paths {
		// Glob compares only the names with a wildcard. The system finds the others.
		volume := filepath.VolumeName(path)
		names := strings.Split(filepath.ToSlash(strings.ReplaceAll(path[len(volume):], "[", "[[]")), "/")
		for i, name := range names {
			if strings.ContainsAny(name, "*?[") {
				names[i] = letter.ReplaceAllStringFunc(name, func(l string) string { return "[" + strings.ToLower(l) + strings.ToUpper(l) + "]" })
			}
		}
		matches, _ := filepath.Glob(volume + filepath.FromSlash(strings.Join(names, "/")))
		if len(matches) == 0 || !strings.ContainsAny(path, "*?") {
			matches = []string{path}
		}
		expanded = append(expanded, matches...)
	}
	return expanded
}
