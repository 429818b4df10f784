package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/runtime"
)

// deviceEntry is one item of "gorun devices --json". Its keys are Lua's names.
type deviceEntry struct {
	ID           int                `json:"id"`
	PlatformID   int                `json:"platform_id"`
	PhysicalID   int                `json:"physical_id"`
	Name         string             `json:"name"`
	Model        string             `json:"model"`
	UUID         string             `json:"uuid"`
	Backend      string             `json:"backend"`
	Driver       string             `json:"driver"`
	Kind         string             `json:"kind"`
	MemoryLimit  int64              `json:"memory_limit"`
	Priority     int                `json:"priority"`
	ComputeUnits int                `json:"compute_units"`
	Features     []string           `json:"features"`
	Telemetry    map[string]float64 `json:"telemetry,omitempty"`
}

func devicesCommand(f *flags, args []string) error {
	asJSON := f.set.Bool("json", false, "")
	if err := f.parseAll("devices", args); err != nil {
		return err
	}
	cfg, err := f.config()
	if err != nil {
		return err
	}
	_, err = interruptible(f.timeout, func(context.Context) error { return listDevices(cfg, *asJSON) })
	return err
}

func listDevices(cfg config.Config, asJSON bool) error {
	cfg.Preallocate = false
	rt, err := runtime.Open(cfg, runtime.WithLogger(logger))
	if err != nil {
		return &base.SetupError{Err: err}
	}
	defer rt.Close()
	var entries []deviceEntry
	for _, d := range rt.Devices() {
		i := d.Info()
		telemetry, _ := d.Telemetry() // most devices have none
		entries = append(entries, deviceEntry{
			int(i.ID), int(i.PlatformID), int(i.PhysicalID), i.Name, i.Model, i.UUID, i.Backend, i.Driver, i.Kind,
			i.MemoryLimit, i.Priority, i.ComputeUnits, i.Features, telemetry,
		})
	}
	if asJSON {
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		return out.Encode(entries)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "DEVICE\tPLATFORM\tPHYSICAL\tBACKEND\tKIND\tLIMIT\tMODEL\tUUID\tNOW")
	for _, e := range entries {
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", e.Name, e.PlatformID, e.PhysicalID, e.Backend, e.Kind,
			base.FormatSize(e.MemoryLimit), e.Model, e.UUID, summarize(e.Telemetry))
	}
	return w.Flush()
}

func summarize(telemetry map[string]float64) string {
	var parts []string
	if used, ok := telemetry["memory_used"]; ok {
		parts = append(parts, base.FormatSize(int64(used))+" of "+base.FormatSize(int64(telemetry["memory_total"])))
	}
	for _, figure := range [][2]string{{"utilization", "% busy"}, {"power", " W"}, {"temperature", " C"}, {"sm_clock", " MHz"}} {
		if v, ok := telemetry[figure[0]]; ok {
			parts = append(parts, fmt.Sprintf("%.0f%s", v, figure[1]))
		}
	}
	if parts == nil {
		return "-"
	}
	return strings.Join(parts, ", ")
}
