// Package outside is where a node meets the wall clock, the network and its disk.
//
// In a release it passes every call straight on. The build tag "faults" puts jepsen's agent in between.
package outside

import "time"

// Now is time.Now, for code that cares what time it is, rather than how much has passed.
func Now() time.Time { return Wall(time.Now()) }
