package cpu

import (
	"testing"
	"testing/fstest"
)

func TestReadMemory(t *testing.T) {
	const meminfo = "MemTotal:  1000 kB\nMemFree:  1 kB\nMemAvailable:  500 kB\n"
	for name, c := range map[string]struct {
		files       map[string]string
		total, free int64
	}{
		"nothing":  {nil, assumedMemory, assumedMemory},
		"no limit": {map[string]string{"proc/meminfo": meminfo, "sys/fs/cgroup/memory.max": "max\n"}, 1000 << 10, 500 << 10},
		"a parent's limit": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n",
			"sys/fs/cgroup/a/memory.max": "9000\n", "sys/fs/cgroup/a/memory.current": "5000\n",
			"sys/fs/cgroup/a/memory.stat": "anon 1\ninactive_file 700\nactive_file 300\n",
		}, 9000, 5000},
		"version 1 in a container": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n4:cpu,memory:/docker/x\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "8000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "9000\n",
		}, 8000, 0},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if total, free := readMemory(root); total != c.total || free != c.free {
			t.Errorf("%s: got %d bytes with %d free, want %d with %d", name, total, free, c.total, c.free)
		}
	}
}
