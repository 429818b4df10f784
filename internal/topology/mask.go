package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gorun-gpu/gorun/internal/base"
)

// leadingNumber is what C's strtol reads.
var leadingNumber = regexp.MustCompile(`^[ \t\n\v\f\r]*([+-]?\d+)`)

// mask is a variable that selects and orders cards. It is read as the CUDA
// driver reads CUDA_VISIBLE_DEVICES: the entries are all numbers or all UUID
// prefixes, as the first one is, and the first that names no card ends the list.
type mask struct {
	name, value string
	warn        func(string)
}

// apply returns the indices of the selected uuids. A number can name only the
// first so many of them.
func (m mask) apply(uuids []string, numbers int) ([]int, error) {
	if strings.TrimSpace(m.value) == "" {
		m.warnf("an empty mask lets no card through")
		return nil, nil
	}
	var chosen []int
	for rest := m.value; strings.TrimSpace(rest) != ""; {
		entry, after, _ := strings.Cut(rest, ",")
		index, fault := m.find(entry, uuids, numbers)
		if fault != "" {
			m.warnf("%s %s, so the list ends there and %s is dropped", base.Quote(entry), fault, base.Quote(rest))
			break
		}
		if slices.Contains(chosen, index) {
			return nil, base.Invalidf("%s=%s: %s names a card for the second time, want each card once", m.name, base.Quote(m.value), base.Quote(entry))
		}
		chosen, rest = append(chosen, index), after
	}
	return chosen, nil
}

// find returns the index of the card that an entry names, or why it names none.
func (m mask) find(entry string, uuids []string, numbers int) (index int, fault string) {
	switch byUUID := isUUID(m.value); {
	case byUUID && isUUID(entry):
		if prefix := strings.TrimSpace(entry); digitsOf(prefix) != "" {
			return findPrefix(uuids, prefix)
		}
		return -1, "has no digits"
	case isUUID(entry), byUUID && leadingNumber.MatchString(entry):
		return -1, "mixes numbers and UUIDs in one list"
	case isUUID(strings.ToUpper(strings.TrimSpace(entry))):
		return -1, `needs "GPU-" or "MIG-" in capitals, with no space before it`
	}
	match := leadingNumber.FindStringSubmatch(entry)
	if match == nil {
		return -1, `is neither a number nor the start of a UUID such as "GPU-6f10"`
	}
	index, err := strconv.Atoi(match[1])
	if err != nil || index < 0 || index >= numbers {
		return -1, fmt.Sprintf("is not a card's number (0 to %d)", numbers-1)
	}
	if extra := strings.TrimSpace(entry[len(match[0]):]); extra != "" {
		m.warnf("%s is read as %d, and %s is dropped; entries have commas between them", base.Quote(entry), index, base.Quote(extra))
	}
	return index, ""
}

// explain warns about what the CUDA driver dropped when it applied the mask
// itself and listed so many cards.
func (m mask) explain(listed int) {
	entries := strings.SplitN(m.value, ",", listed+1)
	if len(entries) > listed && strings.TrimSpace(entries[listed]) != "" {
		m.warnf("the CUDA driver ended the list early, and %s is dropped", base.Quote(entries[listed]))
	}
}

func (m mask) warnf(format string, args ...any) {
	m.warn(fmt.Sprintf("%s=%s: %s", m.name, base.Quote(m.value), fmt.Sprintf(format, args...)))
}

func isUUID(entry string) bool {
	return strings.HasPrefix(entry, "GPU-") || strings.HasPrefix(entry, "MIG-")
}
