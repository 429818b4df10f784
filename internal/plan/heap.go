package plan

// entry is a value with its place in a heap or a sorted list.
type entry struct {
	key   int64
	value int32
}

func (e entry) before(other entry) bool {
	return e.key < other.key || e.key == other.key && e.value < other.value
}

// heap keeps its least entry at index 0. Unlike container/heap it boxes nothing.
type heap []entry

func (h *heap) push(e entry) {
	list := append(*h, e)
	i := len(list) - 1
	for ; i > 0 && e.before(list[(i-1)/2]); i = (i - 1) / 2 {
		list[i] = list[(i-1)/2]
	}
	list[i], *h = e, list
}

func (h *heap) pop() entry {
	list, n := *h, len(*h)-1
	least, last, i := list[0], list[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && list[child+1].before(list[child]) {
			child++
		}
		if !list[child].before(last) {
			break
		}
		list[i], i = list[child], child
	}
	list[i], *h = last, list[:n]
	return least
}
