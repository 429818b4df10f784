package suite

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
)

// discover lists the files that paths name, and those below the directories among
// them whose names have one of the suffixes. The list is sorted, has forward
// slashes, and is relative to the working directory where it can be.
func discover(paths, suffixes []string) (files []string, err error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, root := range paths {
		found, err := walk(root, suffixes)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, base.Invalidf("cannot read %s: %w", filepath.Clean(cause.Path), cause.Err)
		} else if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	here, _ := os.Getwd() // without one, paths stay as they were given
	for i, file := range files {
		if relative, err := filepath.Rel(here, file); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
		files[i] = filepath.ToSlash(filepath.Clean(file))
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// walk passes over hidden files and directories, and follows no link to a
// directory but root itself.
func walk(root string, suffixes []string) (files []string, err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	root += string(filepath.Separator)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || file == root:
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return filepath.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || entry.IsDir():
		case slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(file), suffix) }):
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// fingerprint is the same on machines that would split and select the same tests,
// wherever each has the files.
func fingerprint(files []string, o *Options) string {
	files = slices.Clone(files)
	if len(files) > 0 {
		common := path.Dir(files[0])
		for common != path.Dir(common) && !strings.HasPrefix(files[len(files)-1], common+"/") {
			common = path.Dir(common)
		}
		for i := range files {
			files[i] = strings.TrimPrefix(strings.TrimPrefix(files[i], common+"/"), "/")
		}
	}
	backends := slices.Sorted(slices.Values(o.Backends))
	text, _ := json.Marshal([]any{o.command(), files, backends, o.Job.Selection, max(o.Job.Repeat, 1)}) // it is plain data
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}
