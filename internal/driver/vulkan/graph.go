//go:build linux && cgo

package vulkan

import "github.com/gorun-gpu/gorun/internal/driver"

// graph is the newest recording of some nodes. Each batch that runs a recording
// is one of its users, so an older one lasts until those are done.
type graph struct {
	version *recording
}

func (s *stream) Record(nodes []driver.Node) (driver.Graph, error) {
	version, err := s.device.record(nodes)
	if err != nil {
		return nil, err
	}
	return &graph{version}, nil
}

func (d *device) record(nodes []driver.Node) (*recording, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	r, err := d.begin(true)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = r.add(&nodes[i].Command)
	}
	if err == nil {
		err = r.end()
	}
	if err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

// Update records all the nodes again, since a command buffer cannot be patched.
func (g *graph) Update(nodes []driver.Node, _ []int) error {
	version, err := g.version.device.record(nodes)
	if err != nil {
		return err
	}
	g.version.release()
	g.version = version
	return nil
}

func (g *graph) Free() { g.version.release() }
