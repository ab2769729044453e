package message

import (
	"cmp"
	"fmt"
)

// A Ref is where an encoded message lies in the replicated log. It is the same on every node.
type Ref struct {
	Index  uint64 // The log entry.
	Offset uint32 // Where the message starts in the entry's data.
	Size   uint32
}

// Compare orders references by their place in the log.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Index, other.Index), cmp.Compare(r.Offset, other.Offset))
}

func (r Ref) String() string { return fmt.Sprintf("%d-%d", r.Index, r.Offset) }
