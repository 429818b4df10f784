package topology

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/config"
	"github.com/gorun-gpu/gorun/internal/base"
)

// Virtual is one virtual device.
type Virtual struct {
	ID base.VirtualID
	// Card is as the device's own back end lists it, but its Platform is the
	// top-level back end's.
	Card Card
	// Limit is in bytes. It is 0 on a card whose free memory is all reserve.
	Limit    int64
	Priority int
	// ComputeFraction is 0 for a device that may use the whole card.
	ComputeFraction float64
}

// Assign makes the virtual devices that cfg asks for, in id order.
//
// platform is the top-level back end's list from Machine.Platform. other gives
// the list of a back end that a virtual device names, and is called at most once
// for each. free gives a card's free bytes, and is called at most once for each
// card, when a device on it needs the default limit.
func Assign(cfg config.Config, platform []Card, other func(backend string) ([]Card, error), free func(Card) (int64, error)) ([]Virtual, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if len(platform) == 0 {
		return nil, base.Errorf(base.Unavailable, "no device is visible; see %s and %s", cudaMask, gorunMask)
	}
	visible, err := visibleCards(cfg.VisibleDevices, platform)
	if err != nil {
		return nil, base.Prefix(err, "visible_devices")
	}
	l := layout{lists: map[string][]Card{platform[0].Backend: platform}, other: other}
	if len(cfg.VirtualDevices) > 0 {
		err = l.addListed(cfg.VirtualDevices, visible)
	} else {
		err = l.addEqual(cfg, visible)
	}
	if err != nil {
		return nil, err
	}
	devices := make([]Virtual, l.count)
	for _, s := range l.shares {
		if err := s.settle(free); err != nil {
			return nil, err
		}
		for _, d := range s.devices {
			devices[d.ID] = d
		}
	}
	return devices, nil
}

func visibleCards(list string, platform []Card) ([]Card, error) {
	refs, err := base.ParseDeviceList(list)
	if err != nil || len(refs) == 0 {
		return platform, err
	}
	var visible []Card
	for _, ref := range refs {
		i := int(ref.ID)
		if ref.Prefix != "" {
			var fault string
			if i, fault = findPrefix(uuidsOf(platform), ref.Prefix); fault != "" {
				return nil, base.Invalidf("%s %s, want the start of exactly one of %s", ref, fault, strings.Join(uuidsOf(platform), ", "))
			}
		}
		if i >= len(platform) {
			return nil, base.Invalidf("got the platform id %d, want 0 to %d (%s)", i, len(platform)-1, platform[0].Backend)
		}
		if slices.Contains(visible, platform[i]) {
			return nil, base.Invalidf("%s names %s for the second time, want each card once", ref, platform[i].describe())
		}
		visible = append(visible, platform[i])
	}
	return visible, nil
}

// identity is the same for one card in every back end's list.
type identity struct {
	host bool // a cpu card, which is never one of another back end
	uuid string
	rank int // among the cards of one list that have that UUID
}

// layout collects virtual devices by the card that they share.
type layout struct {
	lists  map[string][]Card // by back end
	other  func(backend string) ([]Card, error)
	shares []*share
	count  int
}

// addEqual serves virtual_per_physical, memory_fraction and the default.
func (l *layout) addEqual(cfg config.Config, visible []Card) error {
	n := max(1, cfg.VirtualPerPhysical)
	for _, card := range visible {
		d := Virtual{Card: card}
		if cfg.PartitionCompute && n > 1 {
			d.ComputeFraction = 1 / float64(n)
		}
		if cfg.MemoryFraction > 0 {
			if d.Limit = alignDown(int64(cfg.MemoryFraction * float64(card.Memory))); d.Limit == 0 {
				return base.Invalidf("memory_fraction: got %s of the %s of %s, want a share of at least %d bytes",
					base.FormatNumber(cfg.MemoryFraction), base.FormatSize(card.Memory), card.describe(), limitAlign)
			}
		}
		for range n {
			l.add(d, l.identityOf(card))
		}
	}
	return nil
}

// addListed serves virtual_devices.
func (l *layout) addListed(list []config.VirtualDevice, visible []Card) error {
	for i, want := range list {
		top, err := cardWithID(visible, want.PlatformID)
		card := top
		if err == nil {
			card, err = l.through(want.Backend, top)
		}
		if err != nil {
			return base.Prefix(err, "virtual_devices: device %d", i)
		}
		id := l.identityOf(card)
		card.Platform = top.Platform
		l.add(Virtual{Card: card, Limit: want.MemoryLimit, Priority: want.Priority, ComputeFraction: want.ComputeFraction}, id)
	}
	return nil
}

func cardWithID(visible []Card, id *int) (Card, error) {
	if id == nil {
		return visible[0], nil
	}
	ids := make([]string, len(visible))
	for i, c := range visible {
		if int(c.Platform) == *id {
			return c, nil
		}
		ids[i] = strconv.Itoa(int(c.Platform))
	}
	return Card{}, base.Invalidf("platform_id: got %d, want a visible one: %s", *id, strings.Join(ids, ", "))
}

// through returns the card that stands for top in a back end's list.
func (l *layout) through(backend string, top Card) (Card, error) {
	if backend == "" || backend == "auto" || backend == top.Backend {
		return top, nil
	}
	list, cached := l.lists[backend]
	if !cached {
		var err error
		if list, err = l.other(backend); err != nil {
			return Card{}, err
		}
		l.lists[backend] = list
	}
	if len(list) > 0 && (backend == base.CPU || top.Backend == base.CPU) {
		if int(top.Platform) < len(list) {
			return list[top.Platform], nil
		}
		return list[0], nil
	}
	for _, c := range list {
		if l.identityOf(c) == l.identityOf(top) {
			return c, nil
		}
	}
	return Card{}, base.Errorf(base.Unavailable, "the %s back end has no visible card that stands for %s; it lists %d",
		backend, top.describe(), len(list))
}

// identityOf takes a card just as it is in its back end's list.
func (l *layout) identityOf(card Card) identity {
	id := identity{host: card.Backend == base.CPU, uuid: strings.ToLower(card.UUID)}
	for _, c := range l.lists[card.Backend] {
		if c.Index < card.Index && strings.EqualFold(c.UUID, card.UUID) {
			id.rank++
		}
	}
	return id
}

func (l *layout) add(d Virtual, id identity) {
	d.ID = base.VirtualID(l.count)
	l.count++
	i := slices.IndexFunc(l.shares, func(s *share) bool { return s.card == id })
	if i < 0 {
		i, l.shares = len(l.shares), append(l.shares, &share{card: id})
	}
	l.shares[i].devices = append(l.shares[i].devices, d)
}
