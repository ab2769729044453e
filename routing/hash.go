package routing

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/bits"
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/message"
)

// Everything here decides replicated state, so it uses no floats and no seeded hash,
// and a change to it is a change of the cluster's version.
const (
	hashSlots = 1 << 15
	// MaxHashDestinations leaves each destination some slots, and bounds the work of removing one.
	MaxHashDestinations = 1024
	// MaxWeight keeps a weight times a distance within 64 bits.
	MaxWeight = 1_000_000
)

// hashed gives each message to one destination.
//
// A message hashes to one of a fixed number of slots. Each destination draws a distance from each slot, by its name,
// and the least distance over weight owns it. So the owners depend only on the bindings, and a change
// moves only the slots that the changed destination wins or loses.
type hashed[T comparable] struct {
	input     HashInput
	nameOf    func(T) string
	claimants []claimant[T]
	owners    *[hashSlots]uint16 // Positions in claimants. Nil while there are none.
}

// A claimant is a destination, with all its bindings.
type claimant[T comparable] struct {
	target  T
	name    string
	seed    uint64
	weights []uint64 // Rising. The last counts.
}

// NewHashed returns an empty ConsistentHash router. No two targets may have the same name.
func NewHashed[T comparable](input HashInput, nameOf func(T) string) Router[T] {
	return &hashed[T]{input: input, nameOf: nameOf}
}

// CheckRule refuses a rule that has no meaning on an exchange of this type.
func (t Type) CheckRule(rule Rule) error {
	switch {
	case t != ConsistentHash:
	case weightOf(rule) == 0:
		return fmt.Errorf("its binding keys are weights, and %.64q is none; give a whole number from 1 to %d", rule.Key, MaxWeight)
	case rule.Selector != Selector{}:
		return errors.New("it picks by hash alone; put the selector on a binding that leads to it")
	}
	return nil
}

// weightOf returns zero for a key that is no weight.
func weightOf(rule Rule) uint64 {
	weight, err := strconv.Atoi(rule.Key)
	if err != nil || weight < 0 || weight > MaxWeight {
		return 0
	}
	return uint64(weight)
}

func (h *hashed[T]) find(target T) int {
	return slices.IndexFunc(h.claimants, func(c claimant[T]) bool { return c.target == target })
}

func (h *hashed[T]) Admit(rule Rule, target T) error {
	if len(h.claimants) >= MaxHashDestinations && h.find(target) < 0 {
		return fmt.Errorf("it has %d destinations, which is the limit; bind further consistent-hash exchanges to it, and queues to those", len(h.claimants))
	}
	h.Add(rule, target)
	return nil
}

func (h *hashed[T]) Add(rule Rule, target T) {
	i := h.find(target)
	if i < 0 {
		name := h.nameOf(target)
		i, h.claimants = len(h.claimants), append(h.claimants, claimant[T]{target: target, name: name, seed: hashText(name)})
	}
	added, weight := &h.claimants[i], weightOf(rule)
	place, _ := slices.BinarySearch(added.weights, weight)
	added.weights = slices.Insert(added.weights, place, weight)
	switch {
	case h.owners == nil:
		h.owners = new([hashSlots]uint16)
	case place == len(added.weights)-1:
		for slot, owner := range h.owners {
			if added.bid(slot).beats(h.claimants[owner].bid(slot)) {
				h.owners[slot] = uint16(i)
			}
		}
	}
}

func (h *hashed[T]) Remove(rule Rule, target T) {
	i, last := h.find(target), len(h.claimants)-1
	removed := &h.claimants[i]
	place, _ := slices.BinarySearch(removed.weights, weightOf(rule))
	removed.weights = slices.Delete(removed.weights, place, place+1)
	switch {
	case place < len(removed.weights):
	case place > 0:
		h.reassign(i, i)
	case last == 0:
		h.claimants, h.owners = nil, nil
	default:
		*removed = h.claimants[last]
		h.claimants = slices.Delete(h.claimants, last, last+1)
		h.reassign(i, last)
	}
}

// reassign finds owners for the slots at one position, and renumbers those of the claimant that has moved there.
func (h *hashed[T]) reassign(position, movedFrom int) {
	for slot, owner := range h.owners {
		switch int(owner) {
		case position:
			h.owners[slot] = h.winner(slot)
		case movedFrom:
			h.owners[slot] = uint16(position)
		}
	}
}

func (h *hashed[T]) winner(slot int) (position uint16) {
	best := h.claimants[0].bid(slot)
	for i := 1; i < len(h.claimants); i++ {
		if b := h.claimants[i].bid(slot); b.beats(best) {
			best, position = b, uint16(i)
		}
	}
	return position
}

func (h *hashed[T]) Match(matched []T, envelope *message.Envelope) []T {
	if h.owners == nil {
		return matched
	}
	return append(matched, h.claimants[h.owners[h.input.hash(envelope)%hashSlots]].target)
}

// A bid is one claimant's for one slot.
type bid struct {
	distance, weight uint64
	name             string
}

func (c *claimant[T]) bid(slot int) bid {
	const stride = 0x9e3779b97f4a7c15
	return bid{exponential(uint32(mix(c.seed + uint64(slot)*stride))), c.weights[len(c.weights)-1], c.name}
}

func (b bid) beats(other bid) bool {
	mine, theirs := b.distance*other.weight, other.distance*b.weight
	return mine < theirs || mine == theirs && b.name < other.name
}

// exponential returns about -log2(uniform/2³²), with 32 bits of fraction. Among such draws, each divided by a weight,
// the chance of being least is in proportion to the weight.
func exponential(uniform uint32) uint64 {
	const one, a, b = 1 << 32, 1_815_912_000, 683_759_000 // log2(1+x) is within 0.001 of x + x(1-x)(0.4228 - 0.1592x).
	whole := bits.LeadingZeros32(uniform) + 1
	x := uint64(uniform << whole)
	return uint64(whole)*one - x - (x*(one-x)>>32)*(a-b*x>>32)>>32
}

func hashText(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return mix(h.Sum64())
}

// mix is SplitMix64's last step, in which every bit of the input reaches every bit of the result.
func mix(n uint64) uint64 {
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}
