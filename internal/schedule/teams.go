package schedule

import (
	"github.com/gorun-gpu/gorun/internal/base"
	"github.com/gorun-gpu/gorun/internal/driver"
	"github.com/gorun-gpu/gorun/internal/tensor"
)

// teams says how the threads of a group share lines; see team.lua.
type teams struct {
	block, team, per int
	strided          bool
	long             bool // a line has more than mostTiles
}

const (
	// warp is the smallest team that is a group of its own.
	warp = 32
	// mostPer is how many elements a thread holds at most.
	mostPer = 16
	// mostTiles is how many tiles one running sum takes.
	mostTiles = 512
)

// alone returns teams of one thread.
func (d *Device) alone(strided bool) teams {
	return teams{block: d.block(), team: 1, strided: strided}
}

// teamsFor chooses for count lines of a length, of which side lie side by side.
func (d *Device) teamsFor(count, length, side int, strided bool) teams {
	t := d.alone(strided)
	switch {
	case strided:
		// Eight neighbours fill the least that memory transfers. Quick work gains more from more groups.
		abreast := powerOfTwo(side, 1, 8)
		switch {
		case d.Software && length > 1<<20:
			abreast = 1 // lavapipe ends a thread's loops after 65,535 turns
		case count <= quick/max(length, 1):
			abreast = min(abreast, 4)
		}
		for count*t.team < d.fill() && 4*t.team < length && t.team*abreast < d.block() {
			t.team *= 2
		}
	case length <= warp:
		t.team = powerOfTwo(length, 4, warp) / 4
	case length <= mostPer*warp && count*warp >= d.fill():
		t.team = max(powerOfTwo(length, mostPer, mostPer*warp)/mostPer, 8)
	default:
		return d.groupFor(count, length)
	}
	return t.holding(length)
}

// groupFor chooses teams that are whole groups, for count rows of a length.
func (d *Device) groupFor(count, length int) teams {
	t, per := d.alone(false), mostPer
	if count*d.block() < d.fill() {
		per = 4
	}
	t.team = powerOfTwo(length, per*warp, per*d.block()) / per
	t.block = t.team
	return t.holding(length)
}

// streaming chooses teams that read the long rows of a large matrix, each for so many others. Their count plays
// no part, so that siblings of several widths get the same teams, and share a launch.
func (d *Device) streaming(length int, of base.DType, sharing int) teams {
	// Under CUDA a few small teams in a group keep the most reads in flight. Vulkan pays more for their longer code.
	const block, per, turns = 128, 2 * mostPer, 2
	if d.isVulkan() || sharing > 1 || of.Size() != 2 || length > mostTiles*warp*per {
		return d.groupFor(d.fill(), length)
	}
	return teams{block: d.threads(block), team: powerOfTwo(length/(turns*per), warp, d.threads(block)), per: per}
}

// broad returns teams for strided lines of a length, of which a warp takes one each. Memory is quickest in reads so long.
func (d *Device) broad(length int) teams {
	return teams{block: d.block(), team: max(d.block()/warp, 1), strided: true}.holding(length)
}

func (t teams) isBroad() bool { return t.strided && t.team > 1 && t.team*warp == t.block }

// holding sets how much a thread holds, for lines of a length.
func (t teams) holding(length int) teams {
	t.per = powerOfTwo(length, 4*t.team, mostPer*t.team) / t.team
	if 4*length <= 3*t.team*t.per && t.per == mostPer {
		t.per = 3 * mostPer / 4 // as for lines of 384, 768 and 3,072
	}
	t.long = length > mostTiles*t.team*t.per
	return t
}

// launch starts a kernel on lines of so many parts, and says whether its formulas need to be wide.
func (t teams) launch(s *scheduler, file string, l lines, parts tensor.Size) (k *launch, wide bool) {
	run, fours := 0, "maybe"
	if t.long {
		run = mostTiles
	}
	switch {
	case t.strided:
		fours = "never"
	case l.length.IsMultiple(lanes):
		fours = "always"
	case l.length.IsFixed() && (parts.Is(1) || !l.count().Is(1)):
		fours = "never" // but all parts of a lone line save the last are made of fours
	}
	k = s.newLaunch(file, t.block)
	shuffles := !t.strided && t.team > 1 && t.team <= warp && t.team < t.block && s.Features[driver.FeatureSubgroups] && s.Limits.SubgroupSize == warp
	if shuffles {
		k.subgroup = warp
	} else if t.team > 1 && t.team < t.block {
		const exchanges, widest = 3, 8
		k.shared = exchanges * widest * t.block
	}
	return k.set(table{
		"SHUFFLES": shuffles,
		"TEAM":     t.team, "PER": t.per, "RUN": run, "STRIDED": t.strided, "WIDE": fours, "PARTED": !parts.Is(1),
	}), fours != "never"
}

func (t teams) groups(lines tensor.Size) tensor.Size { return lines.Over(t.block / t.team) }
