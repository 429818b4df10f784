package native

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/fileio"
	"github.com/gorun-gpu/gorun/internal/signature"
	"github.com/gorun-gpu/gorun/internal/system"
	"github.com/gorun-gpu/gorun/internal/toolchain"
)

// The limits on the files that a source includes, in all.
const (
	maxIncludes     = 4096
	maxIncludedSize = 64 << 20
	maxDirectives   = 100_000
)

// tree is a source with every file that it could include, whichever way its
// conditions go. The compiler gets these texts under names of our own and
// searches for nothing, so they are all that the cache has to know.
type tree struct {
	fsys fs.FS // nil for the machine's files
	dirs []string
	// system returns a stamp for a header of the compiler's own, or "".
	system func(name string) string

	files  []*file // the source is first
	byPath map[string]*file
	size   int
	// directives counts the mentions of files, each of which is a search.
	directives int
	// unreadable has the edit for each path that could not be read, so that it is tried once.
	unreadable map[string]edit
	// stamps are those of the system headers in use.
	stamps map[string]string
	// missing describes each file that was not found. Naming one is an error only
	// where the compiler comes to the directive.
	missing []string
	// computed is set when a macro names an include, so that files is incomplete.
	computed bool
	// cyclic is set when a file could include itself.
	cyclic bool
}

type file struct {
	index     int
	name, dir string
	text      string
	edits     []edit
	open      bool // while its includes are being gathered
}

// edit replaces text[from:to] with the name of target, or without one, with text.
type edit struct {
	from, to int
	target   *file
	// back says that target is among the files that lead here.
	back bool
	text string
}

// gather reads a source and its includes. The flags that name files are taken
// out of options, and those that include one become the directives in first.
func (s *Spec) gather(src *Source, system func(string) string) (t *tree, first, options []string, err error) {
	text, err := compilerText(src.Code)
	if err != nil {
		return nil, nil, nil, err
	}
	dirs, flags := takeOption(s.Flags, includeFlag)
	first, flags = takeOption(flags, preIncludeFlag)
	t = &tree{fsys: s.FS, dirs: append(dirs, s.Include...), system: system, byPath: map[string]*file{}, unreadable: map[string]edit{}, stamps: map[string]string{}}
	root, err := t.add(src.label(), src.Dir, text, "")
	for i := 0; i < len(first) && err == nil; i++ {
		var e edit
		e, err = t.resolve(root, `"`+first[i]+`"`)
		first[i] = "#include " + t.operand(e, 0) + "\n"
	}
	return t, first, flags, err
}

var (
	includeFlag    = regexp.MustCompile(`^(?:-I|--include-path|-isystem)[= ]*(.*)$`)
	preIncludeFlag = regexp.MustCompile(`^(?:--pre-include|-include)(?:=(.*))?$`)
)

// takeOption separates the values of one option from the other flags.
func takeOption(flags []string, option *regexp.Regexp) (values, rest []string) {
	for i := 0; i < len(flags); i++ {
		switch m := option.FindStringSubmatch(flags[i]); {
		case m != nil && m[1] != "":
			values = append(values, m[1])
		case m != nil && i+1 < len(flags):
			i++
			values = append(values, flags[i])
		default:
			rest = append(rest, flags[i])
		}
	}
	return values, rest
}

// mention matches an #include, or with its first group set, a test for one.
var mention = regexp.MustCompile(`(?m)(?:^[ \t]*#[ \t]*include\b|(__has_include)[ \t]*\()[ \t]*("[^"\n]*"|<[^>\n]*>|\S[^\n]*)`)

// findMentions returns the matches of mention, up to just past maxDirectives. It
// tries only the lines that could have one, since a table of data may be large.
func findMentions(text string) (mentions [][]int) {
	at := 0
	for line := range strings.Lines(text) {
		if strings.Contains(line, "include") {
			for _, m := range mention.FindAllStringSubmatchIndex(line, maxDirectives+1-len(mentions)) {
				for i := range m {
					if m[i] >= 0 {
						m[i] += at
					}
				}
				mentions = append(mentions, m)
			}
		}
		at += len(line)
	}
	return mentions
}

func (t *tree) add(name, dir, text, key string) (*file, error) {
	if t.size += len(text); t.size > maxIncludedSize || len(t.files) > maxIncludes {
		return nil, base.Invalidf("it includes more than %d files or more than %s", maxIncludes, base.FormatSize(maxIncludedSize))
	}
	f := &file{index: len(t.files), name: name, dir: dir, text: text, open: true}
	t.files, t.byPath[key] = append(t.files, f), f
	bare := signature.StripComments(text)
	mentions := findMentions(bare)
	if t.directives += len(mentions); t.directives > maxDirectives {
		return nil, base.Invalidf("it and its includes have more than %d #include lines", maxDirectives)
	}
	for _, m := range mentions {
		operand := strings.TrimSpace(bare[m[4]:m[5]])
		if m[2] >= 0 && !strings.ContainsAny(bare[m[4]:m[4]+1], `"<`) {
			continue // a fallback such as #define __has_include(x) 0
		}
		e, err := t.resolve(f, operand)
		if err != nil {
			return nil, err
		}
		if e.from, e.to = m[4], m[4]+len(operand); e.text != operand || e.target != nil {
			f.edits = append(f.edits, e)
		}
	}
	f.open = false
	return f, nil
}

// resolve looks for what from names as "x" or <x>, as a C compiler does.
func (t *tree) resolve(from *file, operand string) (edit, error) {
	dirs := t.dirs
	switch last := len(operand) - 1; {
	case last > 0 && operand[0] == '"' && operand[last] == '"':
		dirs = append([]string{from.dir}, dirs...)
	case last > 0 && operand[0] == '<' && operand[last] == '>':
	case t.fsys != nil:
		return t.lack(operand + " (a macro cannot name an include of an embedded script)"), nil
	default:
		t.computed = true
		return edit{text: operand}, nil
	}
	name := strings.ReplaceAll(operand[1:len(operand)-1], `\`, "/")
	if filepath.IsAbs(name) {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		where, info := t.locate(dir, name)
		if info == nil || info.IsDir() {
			continue
		}
		if f := t.byPath[where]; f != nil {
			t.cyclic = t.cyclic || f.open
			return edit{target: f, back: f.open}, nil
		}
		if e, ok := t.unreadable[where]; ok {
			return e, nil
		}
		text, err := t.read(where, info)
		if err != nil {
			t.unreadable[where] = t.lack(fmt.Sprintf("%s (%v)", where, err))
			return t.unreadable[where], nil
		}
		f, err := t.add(where, filepath.Dir(where), text, where)
		return edit{target: f}, err
	}
	if stamp := t.system(name); stamp != "" {
		t.stamps[name] = stamp
		return edit{text: "<" + name + ">"}, nil
	}
	return t.lack(name), nil
}

// locate returns one spelling for each file, and nil if there is none.
func (t *tree) locate(dir, name string) (string, fs.FileInfo) {
	if t.fsys != nil {
		where := path.Join(filepath.ToSlash(dir), name)
		if !fs.ValidPath(where) {
			return "", nil
		}
		info, _ := fs.Stat(t.fsys, where)
		return where, info
	}
	if !filepath.IsAbs(name) {
		name = cmp.Or(dir, ".") + "/" + name // not cleaned: .. may follow a link
	}
	dir, name = filepath.Split(name)
	dir, err := system.RealPath(dir)
	if err != nil {
		return "", nil
	}
	where := filepath.Join(dir, name)
	info, _ := os.Stat(where)
	return where, info
}

func (t *tree) read(where string, info fs.FileInfo) (string, error) {
	var f fs.File
	var err error
	switch {
	case !fileio.IsFile(info):
		err = errors.New("it is not a regular file")
	case t.fsys != nil:
		f, err = t.fsys.Open(where)
	default:
		f, err = os.Open(where)
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	code, err := fileio.ReadAtMost(f, maxTextSize)
	if err != nil {
		return "", err
	}
	return compilerText(code)
}

// lack returns an edit that names a file which does not exist.
func (t *tree) lack(description string) edit {
	t.missing = append(t.missing, description)
	return edit{text: fmt.Sprintf(`"gorun-missing-%d.h"`, len(t.missing)-1)}
}

// layers is how many copies are made of files that could include themselves. The
// GLSL compilers follow such a cycle without end, so each step back leads to the
// next copy, and from the last one nowhere.
const layers = 4

// ownName is what the compiler knows a copy of a file as.
func ownName(f *file, layer int) string { return fmt.Sprintf("gorun-%d-%d.src", f.index, layer) }

// operand returns what stands after #include in a layer. The copies of layer -1
// include each other freely.
func (t *tree) operand(e edit, layer int) string {
	switch {
	case e.target == nil:
		return e.text
	case !e.back || layer < 0:
		return `"` + ownName(e.target, max(layer, 0)) + `"`
	case layer+1 < layers:
		return `"` + ownName(e.target, layer+1) + `"`
	default:
		return fmt.Sprintf(`"gorun-cycle-%d.h"`, e.target.index)
	}
}

// render returns the files of one layer, with their includes renamed.
func (t *tree) render(layer int) (files []toolchain.File) {
	for _, f := range t.files {
		var text strings.Builder
		at := 0
		for _, e := range f.edits {
			text.WriteString(f.text[at:e.from] + t.operand(e, layer))
			at = e.to
		}
		files = append(files, toolchain.File{Name: ownName(f, max(layer, 0)), Text: text.String() + f.text[at:] + "\n"})
	}
	return files
}

var ownNames = regexp.MustCompile(`(?:\./)?gorun-(?:(\d+)-\d\.src|missing-(\d+)\.h|cycle-(\d+)\.h)`)

// maxMessage bounds the part of a compiler's log that an error shows.
const maxMessage = 8 << 10

// translate puts the user's names into a compiler's error.
func (t *tree) translate(err error) error {
	if base.KindOf(err) != base.Compile {
		return err
	}
	log := err.Error()
	if len(log) > maxMessage {
		log = log[:maxMessage] + "\n..."
	}
	note := ""
	for i := 0; i < len(t.files) && note == ""; i++ {
		note = strayCharacter(t.files[i].name, t.files[i].text)
	}
	return base.Errorf(base.Compile, "does not compile:\n%s%s", note, ownNames.ReplaceAllStringFunc(log, func(own string) string {
		m, i := ownNames.FindStringSubmatch(own), 0
		_, _ = fmt.Sscan(m[1]+m[2]+m[3], &i)
		switch {
		case m[2] != "" && i < len(t.missing):
			return t.missing[i]
		case m[1] != "" && i < len(t.files):
			return t.files[i].name
		case m[3] != "" && i < len(t.files):
			return t.files[i].name + " (it includes itself without end)"
		default:
			return own
		}
	}))
}
