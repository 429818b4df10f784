package signature

import "github.com/gorun-gpu/gorun/internal/base"

// Encode writes v into the argument block.
func (p *Param) Encode(args []byte, v any) error { return base.Unsupported }
