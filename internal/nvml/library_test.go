//go:build linux && cgo && !nonvml

package nvml

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/testenv"
)

// withSensors gives a card of the mock its readings. The mock panics at a call
// that it was given no function for.
func withSensors(server *dgxa100.Server, index int) *dgxa100.Device {
	d := server.Devices[index].(*dgxa100.Device)
	d.MemoryInfo = nvml.Memory{Total: 1000, Free: 700, Used: 300}
	d.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 93, Memory: 40}, nvml.SUCCESS }
	d.GetPowerUsageFunc = func() (uint32, nvml.Return) { return 250_500, nvml.SUCCESS }
	d.GetEnforcedPowerLimitFunc = func() (uint32, nvml.Return) { return 400_000, nvml.SUCCESS }
	d.GetTotalEnergyConsumptionFunc = func() (uint64, nvml.Return) { return 12_250, nvml.SUCCESS }
	d.GetTemperatureFunc = func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 61, nvml.SUCCESS }
	d.GetClockInfoFunc = func(clock nvml.ClockType) (uint32, nvml.Return) {
		return map[nvml.ClockType]uint32{nvml.CLOCK_SM: 1410, nvml.CLOCK_MEM: 1215}[clock], nvml.SUCCESS
	}
	return d
}

func mustNew(t *testing.T, api nvml.Interface) *Library {
	t.Helper()
	l, err := New(api)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func wantError(t *testing.T, err error, kind base.Kind, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %s with %q", err, kind, text)
	}
}

func TestCardsKeepTheirIndex(t *testing.T) {
	server := dgxa100.New()
	handle := server.DeviceGetHandleByIndexFunc
	server.DeviceGetHandleByIndexFunc = func(i int) (nvml.Device, nvml.Return) {
		if i == 2 {
			return nil, nvml.ERROR_NO_PERMISSION
		}
		return handle(i)
	}
	l := mustNew(t, server)
	if len(l.UUIDs()) != 8 || len(l.Parents()) != 0 || l.DriverVersion() != server.DriverVersion {
		t.Fatalf("got %q, %v, %q", l.UUIDs(), l.Parents(), l.DriverVersion())
	}
	for i, got := range l.UUIDs() {
		want := server.Devices[i].(*dgxa100.Device).UUID
		if i == 2 {
			want = ""
		}
		if got != want {
			t.Errorf("card %d: got %q, want %q", i, got, want)
		}
	}
}

func TestTelemetry(t *testing.T) {
	server := dgxa100.New()
	card := withSensors(server, 5)
	l := mustNew(t, server)
	want := Telemetry{
		"utilization": 93, "memory_utilization": 40, "power": 250.5, "power_limit": 400, "energy": 12.25,
		"temperature": 61, "sm_clock": 1410, "memory_clock": 1215, "memory_used": 300, "memory_total": 1000,
	}
	if got, err := l.Telemetry(strings.ToUpper(card.UUID)); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if free, err := l.FreeMemory(card.UUID); free != 700 || err != nil {
		t.Errorf("got %d free bytes, %v; want 700", free, err)
	}

	card.GetPowerUsageFunc = func() (uint32, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
	delete(want, "power")
	if got, err := l.Telemetry(card.UUID); err != nil || !maps.Equal(got, want) {
		t.Errorf("without a power sensor: got %v, %v; want %v", got, err, want)
	}

	card.GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) { return nvml.Memory{}, nvml.ERROR_GPU_IS_LOST }
	_, err := l.Telemetry(card.UUID)
	wantError(t, err, base.DeviceLost, card.UUID)
	_, err = l.FreeMemory(card.UUID)
	wantError(t, err, base.DeviceLost, card.UUID)
	_, err = l.Telemetry("GPU-0")
	wantError(t, err, base.Unavailable, `does not list the card "GPU-0"`)
}

func TestMIGInstances(t *testing.T) {
	server := dgxa100.New()
	card, instance := withSensors(server, 1), dgxa100.NewDevice(0)
	instance.UUID, instance.MemoryInfo = "MIG-abc", nvml.Memory{Total: 100, Free: 90, Used: 10}
	card.MigMode = nvml.DEVICE_MIG_ENABLE
	card.GetMaxMigDeviceCountFunc = func() (int, nvml.Return) { return 7, nvml.SUCCESS }
	card.GetMigDeviceHandleByIndexFunc = func(slot int) (nvml.Device, nvml.Return) {
		if slot != 3 {
			return nil, nvml.ERROR_NOT_FOUND
		}
		return instance, nvml.SUCCESS
	}
	l := mustNew(t, server)
	if got := l.Parents(); !maps.Equal(got, map[string]string{"MIG-abc": card.UUID}) {
		t.Errorf("got the parents %v", got)
	}
	if got, err := l.Telemetry("MIG-abc"); err != nil || got["memory_total"] != 100 || got["temperature"] != 61 {
		t.Errorf("got %v, %v; want the instance's memory and the card's temperature", got, err)
	}
	if free, err := l.FreeMemory("GPU-abc"); free != 90 || err != nil {
		t.Errorf("got %d free bytes, %v; want 90", free, err)
	}
}

func TestMissingLibrary(t *testing.T) {
	_, err := New(nvml.New(nvml.WithLibraryPath(filepath.Join(t.TempDir(), "none.so"))))
	wantError(t, err, base.Unavailable, "comes with the NVIDIA driver")
}

// A call to a function that the library lacks ends the process, which no mock
// in Go can show. The library stays loaded, so each case has its own process.
func TestOldDriver(t *testing.T) {
	if path := os.Getenv("OLD_DRIVER"); path != "" {
		l, err := New(nvml.New(nvml.WithLibraryPath(path)))
		if err != nil {
			fmt.Println(err)
			return
		}
		telemetry, _ := l.Telemetry("GPU-0123")
		_, err = l.FreeMemory("GPU-0123")
		fmt.Printf("%s %q %v %s\n", l.UUIDs(), l.DriverVersion(), telemetry, base.KindOf(err))
		return
	}
	path := filepath.Join(t.TempDir(), "old.so")
	testenv.CompileC(t, "-shared", "-fPIC", "-o", path, "testdata/old_driver.c")
	for env, want := range map[string]string{
		"OLD_DRIVER_UP=1":   `[GPU-0123] "" map[temperature:41] unavailable`,
		"OLD_DRIVER_DOWN=1": "NVML cannot start: Driver Not Loaded",
	} {
		child := exec.Command(os.Args[0], "-test.run=^TestOldDriver$")
		child.Env = append(os.Environ(), "OLD_DRIVER="+path, env)
		if out, err := child.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), want) {
			t.Errorf("%s: got %q, %v; want %q", env, out, err, want)
		}
	}
}

func TestRealLibrary(t *testing.T) {
	l, err := Open()
	if err != nil {
		testenv.Missing(t, "nvml", err.Error())
	}
	if again, _ := Open(); again != l || !regexp.MustCompile(`^\d+\.\d+`).MatchString(l.DriverVersion()) {
		t.Errorf("got a second library, or the driver version %q", l.DriverVersion())
	}
	reached := 0
	for _, uuid := range l.UUIDs() {
		if uuid == "" {
			continue
		}
		reached++
		got, err := l.Telemetry(uuid)
		free, freeErr := l.FreeMemory(uuid)
		t.Logf("%s: %d bytes free, %v", uuid, free, got)
		if err := errors.Join(err, freeErr); err != nil || !regexp.MustCompile(`^GPU-[0-9a-f-]{36}$`).MatchString(uuid) {
			t.Fatalf("%s: %v", uuid, err)
		}
		if total := got["memory_total"]; total < 1<<28 || float64(free) > total || got["memory_used"] > total {
			t.Errorf("got %d bytes free, and %v", free, got)
		}
		// A reading in the wrong unit would be far beyond these bounds.
		for key, most := range map[string]float64{"utilization": 100, "power": 3000, "power_limit": 3000, "temperature": 120, "sm_clock": 5000} {
			if got[key] > most {
				t.Errorf("got the %s %v, want at most %v", key, got[key], most)
			}
		}
	}
	if reached == 0 {
		testenv.Missing(t, "nvml", "NVML lists no card")
	}
}
