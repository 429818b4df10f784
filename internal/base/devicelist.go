package base

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxListedDevices is the most entries that a list of devices may have.
const MaxListedDevices = 256

var (
	deviceIDPattern   = regexp.MustCompile(`^\d{1,9}$`)
	uuidPrefixPattern = regexp.MustCompile(`^(?i:GPU|MIG)-[[:xdigit:]][[:xdigit:]-]{0,35}$`)
)

// DeviceRef names a card by the start of its UUID, or where Prefix is empty,
// by its platform id.
type DeviceRef struct {
	ID     PlatformID
	Prefix string // "GPU-" or "MIG-", then lower-case hex digits and dashes
}

// String returns the entry as a list spells it.
func (r DeviceRef) String() string {
	if r.Prefix != "" {
		return r.Prefix
	}
	return strconv.Itoa(int(r.ID))
}

// ParseDeviceRef reads "2" or "GPU-6f10", in any letter case.
func ParseDeviceRef(text string) (DeviceRef, error) {
	text = strings.TrimSpace(text)
	switch {
	case deviceIDPattern.MatchString(text):
		id, err := strconv.Atoi(text)
		return DeviceRef{ID: PlatformID(id)}, err
	case uuidPrefixPattern.MatchString(text):
		return DeviceRef{Prefix: strings.ToUpper(text[:4]) + strings.ToLower(text[4:])}, nil
	default:
		return DeviceRef{}, Invalidf(`got the entry %s, want a platform id from 0 or the start of a UUID such as "GPU-6f10"`, Quote(text))
	}
}

// ParseDeviceList strictly reads entries with commas between them, such as
// "2, 0". Blank text has none, and a repeated entry is an error.
func ParseDeviceList(text string) ([]DeviceRef, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if n := strings.Count(text, ",") + 1; n > MaxListedDevices {
		return nil, Invalidf("got %d entries, want at most %d", n, MaxListedDevices)
	}
	var refs []DeviceRef
	for entry := range strings.SplitSeq(text, ",") {
		if len(strings.Fields(entry)) > 1 || strings.Contains(entry, ";") {
			return nil, Invalidf("got the entry %s, want commas between the entries", Quote(entry))
		}
		ref, err := ParseDeviceRef(entry)
		if err != nil {
			return nil, err
		}
		if slices.Contains(refs, ref) {
			return nil, Invalidf("got %s twice, want each card once", ref)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}
