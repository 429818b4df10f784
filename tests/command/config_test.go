package command

import "testing"

const countDevices = "print(#gpu.devices())"

func TestSourcesInTheirOrder(t *testing.T) {
	s := newShell(t)
	s.write("app/plain.lua", prelude+countDevices)
	s.write("app/sets.lua", prelude+"gpu.configure{virtual_per_physical = 4} "+countDevices)
	s.write("gorun.toml", "virtual_per_physical = 9")
	s.run("app/plain.lua").prints("1")
	s.eval(countDevices).prints("9")
	s.write("app/gorun.toml", "virtual_per_physical = 2")
	s.run("app/plain.lua").prints("2")
	s.run("--config", s.write("other.toml", "virtual_per_physical = 3"), "app/plain.lua").prints("3")
	s.run("--config", s.write("empty.toml", ""), "app/plain.lua").prints("1")
	s.run("--config", "other.toml", "app/sets.lua").prints("4")

	s = s.with("GORUN_VIRTUAL_PER_PHYSICAL=5")
	s.run("app/plain.lua").prints("5")
	s.run("app/sets.lua").prints("5", "virtual_per_physical", "overridden")
	s.run("--virtual-per-physical", "6", "app/sets.lua").prints("6", "virtual_per_physical")
	s.run("--virtual-per-physical=4", "app/sets.lua").prints("4")
}

func TestSourcesMergeByKey(t *testing.T) {
	s := newShell(t)
	s.write("gorun.toml", "\ufeffcpu_devices = 2\r\n[[virtual_devices]]\r\nmemory_limit = '1MiB'\r\n")
	s.eval("print(#gpu.devices(), gpu.device().memory_limit)").prints("1 1048576")
	s.eval("gpu.configure{virtual_per_physical = 3} " + countDevices).prints("6")
	s.eval("gpu.configure{virtual_per_physical = 3} gpu.configure{} " + countDevices).prints("1")
	s.eval("gpu.configure{memory_fraction = 0.5} "+countDevices, "--virtual-per-physical", "2").prints("4", "memory_fraction")
}

func TestOverrideWarnings(t *testing.T) {
	s := newShell(t)
	s.eval(`gpu.configure{backend = "cuda"} print(gpu.device().backend)`, "--backend", "cpu").prints("cpu", "backend")
	s.with("GORUN_VULKAN_MODE=deferred").eval(`gpu.configure{vulkan = {mode = "immediate"}}`).prints("", "vulkan.mode")
	s.with("GORUN_VULKAN_MODE=deferred").eval(`gpu.configure{vulkan = {staging = "always"}, backend = "CPU", visible_devices = {}}`).prints("")
	s.eval(`gpu.on_warning(function(m) print(m:match("backend")) end) gpu.configure{backend = "cuda"}`, "--backend", "cpu").prints("backend")
}

func TestEachVariable(t *testing.T) {
	s := newShell(t)
	const owner = `local d = gpu.device() local g = d:graph() local n = g:dim("n", {max = 1})
		g:copy(g:temp("u8", 1), d:alloc(1)) g:compile() d:run(g, {n = 1}) print(g:memory()[1].owner)`
	for _, c := range []struct{ variable, code, want string }{
		{"GORUN_BACKEND=cpu", "print(gpu.device().backend)", "cpu"},
		{"GORUN_BACKEND=", "print(gpu.device().backend)", "cpu"},
		{"GORUN_CPU_DEVICES=3", countDevices, "3"},
		{`GORUN_VIRTUAL_DEVICES=[{}, {memory_limit = "2k"}]`, "print(gpu.device(1).memory_limit)", "2048"},
		{"GORUN_MEMORY_FRACTION=0.000001", "print(gpu.device().memory_limit < 2^24)", "true"},
		{"GORUN_PREALLOCATE=yes", "gpu.configure{virtual_devices = {{memory_limit = 4096}}} print(gpu.device():memory().reserved)", "4096"},
		{"GORUN_STATIC_MEMORY_POLICY=3", owner, "shared"},
		{"GE_USE_STATIC_MEMORY=4", owner, "shared"},
		{"GE_USE_STATIC_MEMORY=1", owner, "runtime"},
	} {
		s.with(c.variable).eval(c.code).prints(c.want)
	}
	s.with("GORUN_REQUIRE_GPU=1").eval("").fails(3)
	s.with("GORUN_PARTITION_COMPUTE=1", "GORUN_MEMORY_FRACTION=0.5").eval("").fails(2, "partition_compute")
	s.with("GORUN_SANITIZE=on").eval(`local d = gpu.device()
		d:launch(gpu.kernel("i32[]", function(x) x[0] = local_id() end), 2, d:buffer("i32", 1))`).fails(1, "race")
}

func TestVulkanVariables(t *testing.T) {
	s := newShell(t).lavapipe(1)
	const mode = "print(gpu.device():stream().mode)"
	s.eval(mode).prints("immediate")
	s.with("GORUN_VULKAN_MODE=deferred", "GORUN_VULKAN_STAGING=always", "GORUN_VULKAN_VALIDATION=0").eval(mode).prints("deferred")
	s.with("GORUN_VULKAN_VALIDATION=1", "VK_LAYER_PATH="+s.dir).eval(mode, "--backend", "vulkan").fails(3, "validation")
}

func TestBadSettingsNameTheirSource(t *testing.T) {
	s := newShell(t)
	for variable, parts := range map[string][]string{
		"GORUN_BACKEND=metal":          {"GORUN_BACKEND", "metal", "vulkan"},
		"GORUN_CPU_DEVICES=two":        {"GORUN_CPU_DEVICES", "two"},
		"GORUN_VULKAN_MODE=defered":    {"GORUN_VULKAN_MODE", "deferred"},
		"GORUN_VULKAN_STAGING=never":   {"GORUN_VULKAN_STAGING", "always"},
		"GORUN_SANITIZE=maybe":         {"GORUN_SANITIZE", "maybe"},
		"GORUN_MEMORY_FRACTION=2":      {"GORUN_MEMORY_FRACTION", "2"},
		"GE_USE_STATIC_MEMORY=5":       {"GE_USE_STATIC_MEMORY", "5"},
		"GORUN_VIRTUAL_DEVICES=[{x=1}": {"GORUN_VIRTUAL_DEVICES"},
	} {
		s.with(variable).eval("").fails(2, parts...)
		s.with(variable).run("devices").fails(2, parts...)
	}
	s.eval("", "--config", "absent.toml").fails(2, "absent.toml")
	s.eval("", "--config", "").fails(2, "--config")
	s.eval("gpu.device()", "--visible-devices", "7").fails(2, "7")
	s.write("gorun.toml", "\nbakend = 'cpu'")
	s.eval("").fails(2, "gorun.toml:2", "bakend", `"backend"`)
	s.run("doctor").fails(2, "gorun.toml:2")
	s.write("gorun.toml", "backend = cpu")
	s.eval("").fails(2, "gorun.toml:1")
}
