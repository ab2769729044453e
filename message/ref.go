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

// String names the message for operators. ParseRef reads the name back.
func (r Ref) String() string { return fmt.Sprintf("%d-%d", r.Index, r.Offset) }

// ParseRef returns a reference that compares equal to the one that String named. It has no size.
func ParseRef(name string) (Ref, error) {
	var r Ref
	if _, err := fmt.Sscanf(name, "%d-%d", &r.Index, &r.Offset); err != nil || r.String() != name {
		return Ref{}, fmt.Errorf("%.64q is not the id of a stored message, which looks like 1234-56", name)
	}
	return r, nil
}
