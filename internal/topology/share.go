package topology

import "github.com/gorun-gpu/gorun/internal/base"

const (
	limitAlign = 256

	// The driver's contexts, code and stacks live in the reserve.
	minReserve   = 225 << 20
	maxReserve   = 18 << 30 / 10
	reserveRatio = 16

	// fractionSlack forgives the rounding in a sum such as 0.1 + 0.2 + 0.7.
	fractionSlack = 1e-9
)

// share is the virtual devices, of any back ends, that are on one card.
type share struct {
	card    identity
	devices []Virtual
}

// settle checks that the card has what its devices ask for, and gives a limit
// to those that have none.
func (s *share) settle(free func(Card) (int64, error)) error {
	var (
		card    = s.devices[0].Card
		named   int64
		compute float64
		unnamed []*Virtual
	)
	for i, d := range s.devices {
		if d.Limit == 0 {
			unnamed = append(unnamed, &s.devices[i])
		}
		compute += d.ComputeFraction
		// Checked at each step, so that the sum cannot overflow.
		if named += d.Limit; named > card.Memory {
			return base.Invalidf("with virtual device %d the memory limits on %s add up to %s (%d), want at most its %s (%d)",
				d.ID, card.describe(), base.FormatSize(named), named, base.FormatSize(card.Memory), card.Memory)
		}
	}
	if compute > 1+fractionSlack {
		return base.Invalidf("the compute fractions on %s add up to %.9g, want at most 1", card.describe(), compute)
	}
	if len(unnamed) == 0 {
		return nil
	}
	available, err := free(unnamed[0].Card)
	if err != nil {
		return err
	}
	usable := max(0, min(available, card.Memory)-reserve(card.Memory))
	each := alignDown((usable - named) / int64(len(unnamed)))
	if each <= 0 && named > 0 {
		return base.Invalidf("virtual device %d has no memory_limit, and nothing is left for it: the other limits on %s add up to %s, "+
			"want less than the %s that is free beyond the reserve", unnamed[0].ID, card.describe(), base.FormatSize(named), base.FormatSize(usable))
	}
	for _, d := range unnamed {
		d.Limit = each
	}
	return nil
}

func reserve(memory int64) int64 { return min(max(memory/reserveRatio, minReserve), maxReserve) }

func alignDown(n int64) int64 { return n / limitAlign * limitAlign }
