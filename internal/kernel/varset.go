package kernel

// VarSet has a bit for each variable of one kernel.
type VarSet []uint64

// NewVarSet returns an empty set for the variables that k has now.
func (k *Kernel) NewVarSet() VarSet { return make(VarSet, len(k.Vars)/64+1) }

// Has reports whether v is in the set.
func (s VarSet) Has(v *Var) bool { return s[v.ID/64]&(1<<(v.ID%64)) != 0 }

// Add puts v in the set.
func (s VarSet) Add(v *Var) { s[v.ID/64] |= 1 << (v.ID % 64) }

// Remove takes v out of the set.
func (s VarSet) Remove(v *Var) { s[v.ID/64] &^= 1 << (v.ID % 64) }

// AddAll adds the variables of another set.
func (s VarSet) AddAll(other VarSet) {
	for i, word := range other {
		s[i] |= word
	}
}

// AddReads adds the variables that a statement's own operands read.
func (s VarSet) AddReads(stmt Stmt) {
	Operands(stmt, func(e *Expr) { e.Reads(s.Add) })
}
