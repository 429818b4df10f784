// Package targets has only tests. They hold one set of kernels, which each
// target must translate to valid code and each back end must run to Go's results.
package targets
