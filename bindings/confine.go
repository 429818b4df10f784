package bindings

import (
	"io/fs"
	"path"
	"path/filepath"

	"github.com/gorun-gpu/gorun/internal/base"
)

// readablePath returns where a file that the script names is. In a confined
// script that follows the rule of io.open and require.
func (c call) readablePath(name string) string {
	if c.fsys == nil {
		return name
	}
	slashed := filepath.ToSlash(name)
	inside := path.Join(c.options.Dir, slashed)
	if path.IsAbs(slashed) || !fs.ValidPath(inside) {
		c.fail("reading %s is refused: the path leads outside the script's files", base.Quote(name))
	}
	return inside
}

// writablePath reads the path of a file that the call is to write.
func (v value) writablePath() string {
	path := v.text()
	if v.c.fsys != nil {
		v.c.check(base.Errorf(base.FailedPrecondition, "writing %s is refused: this script's files are read-only", base.Quote(path)))
	}
	return path
}

// checkTrusted refuses a kernel that can reach outside its buffers, in a confined
// script that may not have one.
func (c call) checkTrusted(what string) {
	if c.fsys != nil && !c.options.AllowNative {
		c.check(base.Errorf(base.FailedPrecondition, "%s is refused: the program that hosts this script has not set Options.AllowNative", what))
	}
}
