package spirv

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/kernel"
	"github.com/gorun-gpu/gorun/internal/kernel/lower"
)

// This file prints the matrices of a whole group, and the functions that the driver calls for them.

const groupMatrices = "SPV_NV_cooperative_matrix2"

func init() {
	maps.Copy(printers, map[*kernel.Primitive]func(*emitter, *lower.Inst){
		kernel.ClearMatrix: (*emitter).clearMatrix, kernel.MatrixProduct: (*emitter).product, kernel.ConvertMatrix: (*emitter).convertMatrix,
		kernel.MapMatrix: (*emitter).mapMatrix, kernel.ReduceMatrix: (*emitter).reduceMatrix,
		kernel.OpenFunction:   func(e *emitter, in *lower.Inst) { e.callee.opened = in.Dst[0] },
		kernel.FunctionInputs: func(*emitter, *lower.Inst) {},
		kernel.FunctionResult: func(*emitter, *lower.Inst) {},
	})
}

// HasGroupMatrices reports whether t has all that the primitives on those need.
func (t Target) HasGroupMatrices() bool {
	needed := []uint32{capMatrixReductions, capMatrixConversions, capMatrixPerElement}
	return t.Version >= groupsVersion && !slices.ContainsFunc(needed, func(c uint32) bool { return !slices.Contains(t.Capabilities, c) })
}

func (e *emitter) convertMatrix(in *lower.Inst) {
	to, from := in.Matrices[0], in.Matrices[1]
	if *to == *from {
		e.code.add(opStore, e.matrixVariable(to), e.matrix(from))
		return
	}
	op := opSConvert
	if to.Elem.IsFloat() {
		op = opFConvert
	}
	e.extend(capMatrixConversions, groupMatrices)
	e.setMatrix(to, op, e.matrix(from))
}

func (e *emitter) mapMatrix(in *lower.Inst) {
	e.extend(capMatrixPerElement, groupMatrices)
	operands := []uint32{e.matrix(in.Matrices[1]), e.callee.id}
	for _, m := range in.Matrices[2:] {
		operands = append(operands, e.matrix(m))
	}
	e.setMatrix(in.Matrices[0], opCooperativeMatrixPerElementOp, append(operands, e.callee.captured...)...)
}

func (e *emitter) reduceMatrix(in *lower.Inst) {
	e.extend(capMatrixReductions, groupMatrices)
	e.setMatrix(in.Matrices[0], opCooperativeMatrixReduce, e.matrix(in.Matrices[1]), []uint32{reduceRow, reduceColumn}[in.Imm[0]], e.callee.id)
}

// callee is the latest function.
type callee struct {
	opened *lower.Value // the condition of the If that is its body
	id     uint32
	// captured has what it takes from its caller, after its inputs.
	captured []uint32
}

// scan finds a function's inputs and result, and the values and variables that it uses but does not make.
func scan(body []*lower.Inst) (inputs []*lower.Value, result *lower.Value, free []*lower.Value) {
	known := map[*lower.Value]bool{}
	var visit func([]*lower.Inst)
	visit = func(list []*lower.Inst) {
		for _, in := range list {
			for _, v := range in.Args {
				if !v.Const && !known[v] {
					known[v], free = true, append(free, v)
				}
			}
			for _, v := range in.Dst {
				known[v] = true
			}
			switch in.Primitive {
			case kernel.FunctionInputs:
				inputs = in.Dst
			case kernel.FunctionResult:
				result = in.Args[0]
			}
			visit(in.Body)
			visit(in.Else)
		}
	}
	visit(body)
	return inputs, result, free
}

// elementType is that of a function's input or result. Only a matrix's integers are signed.
func (e *emitter) elementType(v *lower.Value) uint32 {
	if v.Type == kernel.I32 {
		return e.component(base.I32)
	}
	return e.typeOf(v.Type)
}

// outline prints body as a function of its own.
func (e *emitter) outline(body []*lower.Inst) {
	inputs, result, free := scan(body)
	returned, outer := e.elementType(inputs[len(inputs)-1]), e.idsOf(free)
	e.callee = callee{id: e.newID(), captured: slices.Clone(outer)}
	types := []uint32{returned}
	for _, v := range inputs {
		types = append(types, e.elementType(v))
	}
	isVariable := func(v *lower.Value) bool { return slices.Contains(e.program.Variables, v) }
	for i, v := range free {
		if types = append(types, e.typeOf(v.Type)); isVariable(v) {
			e.callee.captured[i] = e.value(opLoad, e.typeOf(v.Type), outer[i])
		}
	}
	locals, code := e.locals, e.code
	e.locals, e.code = nil, nil
	e.locals.add(opFunction, returned, e.callee.id, controlNone, e.functionType(types))
	parameters := slices.Concat(inputs, free)
	for i, v := range parameters {
		e.values[v.ID] = e.newID()
		e.locals.add(opFunctionParameter, types[1+i], e.values[v.ID])
	}
	e.locals.add(opLabel, e.newID())
	for i, v := range parameters {
		if given := e.values[v.ID]; isVariable(v) {
			e.values[v.ID] = e.variable(classFunction, e.typeOf(v.Type))
			e.code.add(opStore, e.values[v.ID], given)
		} else {
			e.values[v.ID] = e.retyped(given, types[1+i], e.typeOf(v.Type))
		}
	}
	e.lines.Forget()
	e.instructions(body)
	e.code.add(opReturnValue, e.retyped(e.id(result), e.typeOf(result.Type), returned))
	e.code.add(opFunctionEnd)
	e.lines.Forget()
	e.callees, e.locals, e.code = append(append(e.callees, e.locals...), e.code...), locals, code
	for i, v := range free {
		e.values[v.ID] = outer[i]
	}
}

func (e *emitter) retyped(id, from, to uint32) uint32 {
	if from == to {
		return id
	}
	return e.value(opBitcast, to, id)
}

// functionType takes the result's type, and then those of the parameters.
func (e *emitter) functionType(types []uint32) uint32 {
	key := fmt.Sprint(types)
	if e.functionTypes[key] == 0 {
		e.functionTypes[key] = e.newID()
		e.globals.add(opTypeFunction, append([]uint32{e.functionTypes[key]}, types...)...)
	}
	return e.functionTypes[key]
}
