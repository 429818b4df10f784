package config

import (
	"slices"
	"strings"
	"testing"
)

// setEnvironment leaves only the given NAME=value pairs among the variables.
func setEnvironment(t *testing.T, pairs ...string) {
	for _, v := range variables {
		t.Setenv(v.name, "")
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestEnvironment(t *testing.T) {
	for pairs, want := range map[string]Config{
		"GORUN_BACKEND= ;GORUN_VISIBLE_DEVICES=1":                      {},
		"GORUN_BACKEND= CUDA\r;GORUN_REQUIRE_GPU=Yes;GORUN_SANITIZE=0": {Backend: "cuda", RequireGPU: true},
		"GORUN_VIRTUAL_PER_PHYSICAL=010;GORUN_PARTITION_COMPUTE=on":    {VirtualPerPhysical: 10, PartitionCompute: true},
		"GORUN_MEMORY_FRACTION=.25;GORUN_PREALLOCATE=TRUE":             {MemoryFraction: 0.25, Preallocate: true},
		"GORUN_CPU_DEVICES= 4 ;GORUN_SANITIZE=1":                       {CPUDevices: 4, Sanitize: true},
		"GE_USE_STATIC_MEMORY=2":                                       {StaticMemoryPolicy: 2},
		"GE_USE_STATIC_MEMORY=2;GORUN_STATIC_MEMORY_POLICY=0":          {},
		"GE_USE_STATIC_MEMORY=junk;GORUN_STATIC_MEMORY_POLICY=3":       {StaticMemoryPolicy: 3},

		"GORUN_VULKAN_MODE=Deferred;GORUN_VULKAN_STAGING=always;GORUN_VULKAN_VALIDATION=1": {Vulkan: Vulkan{"deferred", "always", true}},

		`GORUN_VIRTUAL_DEVICES=[{memory_limit = "1k"}, {}]`: {VirtualDevices: []VirtualDevice{{MemoryLimit: 1024}, {}}},
	} {
		setEnvironment(t, strings.Split(pairs, ";")...)
		settings, err := Environment()
		if err != nil {
			t.Fatalf("%s: %v", pairs, err)
		}
		got, err := Config{}.Apply(settings)
		wantConfig(t, got, err, want)
	}
}

func TestEnvironmentErrorsNameTheVariable(t *testing.T) {
	for pairs, want := range map[string]string{
		"GORUN_BACKEND=metal":                    `GORUN_BACKEND: backend: got "metal"`,
		"GORUN_SANITIZE=maybe":                   `GORUN_SANITIZE: got "maybe", want 1, true`,
		"GORUN_CPU_DEVICES=1.5":                  `GORUN_CPU_DEVICES: cpu_devices: got 1.5`,
		"GORUN_MEMORY_FRACTION=0,5":              `GORUN_MEMORY_FRACTION: memory_fraction: got "0,5"`,
		"GE_USE_STATIC_MEMORY=7":                 `GE_USE_STATIC_MEMORY: static_memory_policy: got 7`,
		"GORUN_VULKAN_MODE=x":                    `GORUN_VULKAN_MODE: vulkan: mode: got "x"`,
		"GORUN_VIRTUAL_DEVICES=[{":               `GORUN_VIRTUAL_DEVICES: got "[{", want a TOML array`,
		"GORUN_VIRTUAL_DEVICES=[]\nsanitize = 1": `and nothing after it`,

		`GORUN_BACKEND=cpu;GORUN_VIRTUAL_DEVICES=[{backend = "x"}]`: `GORUN_VIRTUAL_DEVICES: virtual_devices: device 0: backend`,
		"GORUN_VIRTUAL_PER_PHYSICAL=2;GORUN_MEMORY_FRACTION=1":      `GORUN_VIRTUAL_PER_PHYSICAL and GORUN_MEMORY_FRACTION exclude`,
	} {
		setEnvironment(t, strings.Split(pairs, ";")...)
		_, err := Environment()
		wantRefusal(t, err, want)
	}
}

func TestEveryKeyButVisibleDevicesHasAVariable(t *testing.T) {
	var want []string
	for key := range configFields {
		if key != "visible_devices" && key != "vulkan" {
			want = append(want, "GORUN_"+strings.ToUpper(key))
		}
	}
	for key := range vulkanFields {
		want = append(want, "GORUN_VULKAN_"+strings.ToUpper(key))
	}
	for _, name := range want {
		if !slices.ContainsFunc(variables, func(v variable) bool { return v.name == name }) {
			t.Errorf("%s is missing", name)
		}
	}
}
