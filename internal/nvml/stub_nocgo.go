//go:build !cgo

package nvml

const leftOutBecause = "which has no cgo; build with CGO_ENABLED=1 and a C compiler"
