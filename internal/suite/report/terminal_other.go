//go:build !unix

package report

import "os"

// columns takes every file for a pipe, since a console may not know escape codes.
func columns(*os.File) int { return 0 }
