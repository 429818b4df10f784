//go:build linux && cgo && !nonvml

package nvml

import (
	"maps"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// sensors lists each function of the driver with the readings that it gives.
var sensors = []struct {
	symbol string
	read   func(d device) (Telemetry, nvml.Return)
}{
	{"nvmlDeviceGetUtilizationRates", func(d device) (Telemetry, nvml.Return) {
		rates, ret := d.card.GetUtilizationRates()
		return Telemetry{"utilization": float64(rates.Gpu), "memory_utilization": float64(rates.Memory)}, ret
	}},
	{"nvmlDeviceGetPowerUsage", func(d device) (Telemetry, nvml.Return) {
		milliwatts, ret := d.card.GetPowerUsage()
		return Telemetry{"power": float64(milliwatts) / 1000}, ret
	}},
	{"nvmlDeviceGetEnforcedPowerLimit", func(d device) (Telemetry, nvml.Return) {
		milliwatts, ret := d.card.GetEnforcedPowerLimit()
		return Telemetry{"power_limit": float64(milliwatts) / 1000}, ret
	}},
	{"nvmlDeviceGetTotalEnergyConsumption", func(d device) (Telemetry, nvml.Return) {
		millijoules, ret := d.card.GetTotalEnergyConsumption()
		return Telemetry{"energy": float64(millijoules) / 1000}, ret
	}},
	{"nvmlDeviceGetTemperature", func(d device) (Telemetry, nvml.Return) {
		celsius, ret := d.card.GetTemperature(nvml.TEMPERATURE_GPU)
		return Telemetry{"temperature": float64(celsius)}, ret
	}},
	{"nvmlDeviceGetClockInfo", func(d device) (Telemetry, nvml.Return) {
		mhz, ret := d.card.GetClockInfo(nvml.CLOCK_SM)
		return Telemetry{"sm_clock": float64(mhz)}, ret
	}},
	{"nvmlDeviceGetClockInfo", func(d device) (Telemetry, nvml.Return) {
		mhz, ret := d.card.GetClockInfo(nvml.CLOCK_MEM)
		return Telemetry{"memory_clock": float64(mhz)}, ret
	}},
	{"nvmlDeviceGetMemoryInfo", func(d device) (Telemetry, nvml.Return) {
		memory, ret := d.own.GetMemoryInfo()
		return Telemetry{"memory_used": float64(memory.Used), "memory_total": float64(memory.Total)}, ret
	}},
}

// Telemetry reads a card's sensors now. For a MIG instance the memory is its
// own, and the rest is the whole card's. It fails if the card is lost, or
// reports nothing at all.
func (l *Library) Telemetry(uuid string) (Telemetry, error) {
	d, err := l.find(uuid)
	if err != nil {
		return nil, err
	}
	all, last := Telemetry{}, nvml.ERROR_FUNCTION_NOT_FOUND
	for _, s := range sensors {
		if !l.has(s.symbol) {
			continue
		}
		var readings Telemetry
		switch readings, last = s.read(d); last {
		case nvml.SUCCESS:
			maps.Copy(all, readings)
		case nvml.ERROR_GPU_IS_LOST:
			return nil, failure(uuid, last)
		}
	}
	if len(all) == 0 {
		return nil, failure(uuid, last)
	}
	return all, nil
}
