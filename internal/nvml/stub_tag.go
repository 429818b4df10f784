//go:build cgo && (!linux || nonvml)

package nvml

const leftOutBecause = "which has the tag nonvml; build without it"
