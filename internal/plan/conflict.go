package plan

// conflict explains a dead end: these items cannot all be placed if each lies at
// or above its level. A decision that raised none of them to its level is not to
// blame, so the search skips its alternative.
type conflict struct {
	level   []int64 // by item; absent for one that is no member
	members []int32
}

const absent = -1

func newConflict(items int) conflict {
	c := conflict{level: make([]int64, items)}
	for i := range c.level {
		c.level[i] = absent
	}
	return c
}

func (c *conflict) clear() {
	for _, i := range c.members {
		c.level[i] = absent
	}
	c.members = c.members[:0]
}

// require makes an item a member, with at least this level.
func (c *conflict) require(i int32, level int64) {
	if c.level[i] == absent {
		c.members = append(c.members, i)
	}
	c.level[i] = max(c.level[i], level, 0)
}

// appendTo appends the members with their levels as keys.
func (c *conflict) appendTo(list []entry) []entry {
	for _, i := range c.members {
		list = append(list, entry{c.level[i], i})
	}
	return list
}
