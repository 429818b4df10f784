package device

import (
	"context"
	goruntime "runtime"
	"slices"
	"weak"
)

// Resource is something that unfinished work may still use. It is destroyed
// once nothing refers to it and that work is done.
type Resource struct {
	dev  *Core
	refs int
	uses []use
	few  [2]use // where uses starts, so that most resources need no list
	// suspicion is nil unless work that may be stopped has written to it.
	suspicion *suspicion
	internal  bool // it is gorun's own, and no user's command names it
	// self is the object that embeds the resource.
	self Destroyer
}

// Destroyer is what embeds a Resource. Destroy runs once, with the lock held.
type Destroyer interface{ Destroy() }

// Init gives the resource its first reference.
func (r *Resource) Init(d *Core, self Destroyer) {
	r.dev, r.refs, r.self, r.uses = d, 1, self, r.few[:0]
}

// Retain adds a reference.
func (r *Resource) Retain() { r.refs++ }

// Release drops a reference. It never blocks.
func (r *Resource) Release() {
	d := r.dev
	if r.refs--; r.refs > 0 || d.closed != nil {
		return
	}
	if a, ok := r.self.(*Allocation); ok {
		a.uncharge()
	}
	if r.unfinished() == nil {
		r.self.Destroy()
		return
	}
	d.retired = append(d.retired, r)
}

// driverObject is a resource that stands for one object of the driver's.
type driverObject struct {
	Resource
	free func()
}

func (d *Core) newObject(free func()) *driverObject {
	o := &driverObject{free: free}
	o.Init(d, o)
	if d.objects == nil {
		d.objects = map[*driverObject]int{}
	}
	d.objectsMade++
	d.objects[o] = d.objectsMade
	return o
}

func (o *driverObject) Destroy() {
	delete(o.dev.objects, o)
	o.free()
}

// Anchor is what a public handle points to, and the device does not. When no
// handle is left, the garbage collector takes it and sweep frees the resource.
type Anchor struct{ *ownership }

// ownership is a user's reference to a resource.
type ownership struct {
	// A weak pointer is slow to make, and most objects are freed young. So until
	// the next sweep or collection the device does point to the anchor.
	young  *Anchor
	anchor weak.Pointer[Anchor]
	res    *Resource
	freed  bool
	// onFree, if set, runs once, when the reference is dropped.
	onFree func()
}

// lifetimes is the part of a device that decides when things are destroyed.
type lifetimes struct {
	owned       []*ownership
	sweepAt     int
	retired     []*Resource // no references, but work still uses them
	objects     map[*driverObject]int
	objectsMade int
}

// Adopt hands one reference to r over to a public handle.
func (d *Core) Adopt(r *Resource) *Anchor {
	if len(d.owned) >= d.sweepAt {
		d.sweep()
		d.pollAll(false)
	}
	a := &Anchor{&ownership{res: r}}
	a.young = a
	d.owned = append(d.owned, a.ownership)
	return a
}

func (o *ownership) free() {
	if o.freed {
		return
	}
	o.freed = true
	if o.onFree != nil {
		o.onFree()
	}
	o.res.Release()
}

// weaken lets the garbage collector take the anchor.
func (o *ownership) weaken() {
	if o.young != nil && !o.freed {
		o.anchor, o.young = weak.Make(o.young), nil
	}
}

// sweep frees what the last garbage collection found unreachable.
func (d *Core) sweep() {
	d.owned = slices.DeleteFunc(d.owned, func(o *ownership) bool {
		if o.weaken(); !o.freed && o.anchor.Value() == nil {
			o.free()
		}
		return o.freed
	})
	d.sweepAt = 2*len(d.owned) + 256
}

// Collect runs the garbage collector, and frees all that is unreachable.
func (d *Core) Collect() error {
	d.sweepWithImporters() // which weakens what is young
	d.Leave()
	goruntime.GC()
	if err := d.Rejoin(); err != nil {
		return err
	}
	d.sweepWithImporters()
	return nil
}

// sweepWithImporters also sweeps the devices whose unreachable imports may be what
// holds the memory.
func (d *Core) sweepWithImporters() {
	d.sweep()
	if d.mu.Load() == &d.machine.importers {
		for _, other := range d.machine.devices {
			if other.core.mu.Load() == &d.machine.importers {
				other.core.sweep()
			}
		}
	}
}

// pollAll asks the driver how far each stream is, and reclaims. With flush it
// also starts the work that is still queued on the host.
func (d *Core) pollAll(flush bool) {
	if len(d.retired) == 0 {
		return
	}
	for _, q := range d.queues {
		// A loss is noted on the card, and the next wait meets any other error.
		if !flush && !q.closed || q.flush(q.seq) == nil {
			_ = q.poll()
		}
	}
	d.reclaim()
}

// reclaim destroys the retired resources whose work is known to be done.
func (d *Core) reclaim() {
	// Destroying one may retire others, so the list is detached meanwhile.
	retired := d.retired
	d.retired = nil
	retired = slices.DeleteFunc(retired, func(r *Resource) bool {
		if r.unfinished() != nil {
			return false
		}
		r.self.Destroy()
		return true
	})
	d.retired = append(retired, d.retired...)
}

// awaitUses waits until no unfinished work uses r, which the caller retains.
func (r *Resource) awaitUses(ctx context.Context) error {
	for _, u := range slices.Clone(r.uses) {
		if err := u.q.await(ctx, u.seq); err != nil {
			return err
		}
	}
	return nil
}

// destroyObjects frees all the driver's objects but memory, the newest first.
func (d *Core) destroyObjects() {
	if d.trace != nil {
		d.trace.close()
	}
	objects := make([]*driverObject, 0, len(d.objects))
	for o := range d.objects {
		objects = append(objects, o)
	}
	slices.SortFunc(objects, func(a, b *driverObject) int { return d.objects[b] - d.objects[a] })
	for _, o := range objects {
		o.free()
	}
	for _, q := range d.queues {
		q.drv.Close()
	}
	d.lifetimes, d.moduleCache, d.queues, d.spare = lifetimes{}, moduleCache{}, nil, nil
}
