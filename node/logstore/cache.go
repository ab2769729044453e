package logstore

import "github.com/hashicorp/raft"

// A cache holds the newest entries of the log.
type cache struct {
	entries     []cachedEntry // A ring, by index.
	first, next uint64
	bytes       int64
	maxBytes    int64
}

type cachedEntry struct {
	data []byte
	term uint64
	kind raft.LogType
}

// newCache bounds the count of entries as well, at one for each 2 KiB.
func newCache(maxBytes int64) cache {
	return cache{entries: make([]cachedEntry, max(8, maxBytes>>11)), maxBytes: maxBytes}
}

func (c *cache) slot(index uint64) *cachedEntry { return &c.entries[index%uint64(len(c.entries))] }

func (c *cache) get(index uint64) (cachedEntry, bool) {
	if index < c.first || index >= c.next {
		return cachedEntry{}, false
	}
	return *c.slot(index), true
}

// add takes the entry after the newest. That one is kept however large it is.
func (c *cache) add(entry *raft.Log) {
	size := int64(len(entry.Data))
	for c.first < c.next && (c.next-c.first == uint64(len(c.entries)) || c.bytes+size > c.maxBytes) {
		c.release(c.first)
		c.first++
	}
	if c.first == c.next {
		c.first = entry.Index
	}
	*c.slot(entry.Index) = cachedEntry{entry.Data, entry.Term, entry.Type}
	c.next = entry.Index + 1
	c.bytes += size
}

func (c *cache) dropFrom(index uint64) {
	for c.next > max(c.first, index) {
		c.next--
		c.release(c.next)
	}
}

func (c *cache) release(index uint64) {
	entry := c.slot(index)
	c.bytes -= int64(len(entry.data))
	*entry = cachedEntry{}
}
