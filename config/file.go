package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sort"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
)

const (
	maxFileSize = 256 << 10
	// fileVersion is the only format so far. A file that names none is of version 1.
	fileVersion = 1
)

// Load returns the defaults with the TOML file at path laid over them. The file
// holds at most 256 KiB of UTF-8, or of UTF-16 after a byte-order mark. An error
// names the file and the line; that for a missing file matches fs.ErrNotExist.
// A file whose extension is in capitals stands in for one that is missing.
func Load(path string) (Config, error) {
	return load(path, func(path string) (fs.File, error) { return os.Open(path) })
}

// LoadFS is Load for a file in fsys.
func LoadFS(fsys fs.FS, path string) (Config, error) { return load(path, fsys.Open) }

func load(path string, open func(string) (fs.File, error)) (Config, error) {
	text, path, err := readText(path, open)
	if err != nil {
		return Config{}, base.Invalidf("cannot read the configuration %s: %w", path, err)
	}
	cfg, line, err := fromTOML(text)
	if err != nil {
		return Config{}, base.Prefix(err, "%s:%d", path, line)
	}
	return cfg, nil
}

// fromTOML also returns the line that its error concerns.
func fromTOML(text string) (Config, int, error) {
	doc, err := parseTOML(text)
	if err != nil {
		line := 1
		if at := new(lineError); errors.As(err, &at) {
			line = at.line
		}
		return Config{}, line, err
	}
	if given, ok := doc.settings["version"]; ok && given != int64(fileVersion) {
		return Config{}, doc.lineOf([]any{"version"}),
			base.Prefix(mismatch(given, "%d; a file of a later version needs a later gorun", fileVersion), "version")
	}
	delete(doc.settings, "version")
	cfg, err := Default().Apply(doc.settings)
	if err != nil {
		return Config{}, doc.lineOf(pathOf(err)), err
	}
	return cfg, 0, nil
}

// readText also returns the name of the file that it found.
func readText(path string, open func(string) (fs.File, error)) (text, found string, err error) {
	var data []byte
	f, found, err := fileio.OpenAnyCase(path, open)
	if err == nil {
		defer f.Close()
		data, err = fileio.ReadAtMost(f, maxFileSize)
	}
	if err == nil {
		data, err = fileio.DecodeText(data)
	}
	return string(data), found, cmp.Or(errors.Unwrap(err), err)
}

// lineError is a fault in TOML text. Its message leaves the line out.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

// document is parsed TOML text.
type document struct {
	text     string
	cuts     []cut
	settings map[string]any
}

func parseTOML(text string) (*document, error) {
	cuts, err := scan(text)
	if err != nil {
		return nil, err
	}
	doc := &document{text: text, cuts: cuts}
	_, err = toml.Decode(text, &doc.settings)
	if syntax := (toml.ParseError{}); errors.As(err, &syntax) {
		// Its own count has already passed a line's end that is at fault.
		return nil, &lineError{1 + strings.Count(text[:min(max(syntax.Position.Start, 0), len(text))], "\n"), syntax.Message}
	}
	return doc, err
}

// lineOf returns the line that gives the value at path. The parser tells no
// positions of entries in lists, so this looks for the shortest run of lines
// that holds the value.
func (d *document) lineOf(path []any) int {
	first := sort.Search(len(d.cuts)-1, func(i int) bool {
		var head map[string]any
		_, err := toml.Decode(d.text[:d.cuts[i].offset]+d.cuts[i].closers, &head)
		return err == nil && holds(head, path)
	})
	return d.cuts[first].line
}

func holds(v any, path []any) bool {
	for _, step := range path {
		var found bool
		switch step := step.(type) {
		case string:
			table, _ := asTable(v)
			v, found = table[step]
		case int:
			list, _ := asList(v)
			if found = step < len(list); found {
				v = list[step]
			}
		}
		if !found {
			return false
		}
	}
	return true
}
