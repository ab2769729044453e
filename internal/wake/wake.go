// Package wake lets one goroutine tell another that there may be work.
package wake

// A Signal wakes the goroutine that receives from it. Many that come before it wakes count as one.
type Signal chan struct{}

// New returns a signal that has not been raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
