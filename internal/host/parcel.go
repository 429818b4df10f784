package host

import (
	"github.com/gorun-gpu/gorun/internal/luavm"
	"github.com/gorun-gpu/gorun/runtime"
)

// Parcel is Lua values in a form that belongs to no state. Each is a boolean, a
// number, a string or nil as Lua has it, or what the maker has put for
// a table or an object.
type Parcel struct {
	Values []any
	Tables []Table
	// Buffers are the parcel's own handles; each state borrows from them.
	Buffers []*runtime.Buffer
	// Objects are the kernels, graphs and events that all states use as they are.
	Objects []Freer
	// charged is its part of the script's budget.
	charged int64
	budget  *luavm.Budget
}

// Table is one of a Parcel's.
type Table struct {
	Pairs    []any // keys and values by turns
	IsObject bool  // json.decode made it from an object
}

// Charge takes from a purse the bytes that p is about to hold.
func (p *Parcel) Charge(purse *Purse, bytes int) error {
	if purse == nil {
		return nil
	}
	err := purse.charge(int64(bytes))
	if err == nil {
		p.charged, p.budget = p.charged+int64(bytes), purse.budget
	}
	return err
}

// Discard frees the buffers, and gives the charge back.
func (p *Parcel) Discard() {
	for _, b := range p.Buffers {
		b.Free()
	}
	p.budget.Release(p.charged)
}
