package report

// maxList is the most entries that a list in a report or a baseline may have.
// Decoding takes a hundred times the memory of an entry as short as "{}".
const maxList = 1 << 20

// hasLongList reports whether valid JSON has a list or an object past maxList.
func hasLongList(data []byte) bool {
	var commas []int // in each bracket that is open
	inString := false
	for i := 0; i < len(data); i++ {
		switch c, last := data[i], len(commas)-1; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[', c == '{':
			commas = append(commas, 0)
		case c == ']', c == '}':
			commas = commas[:last]
		case c == ',':
			if commas[last]++; commas[last] == maxList {
				return true
			}
		}
	}
	return false
}
