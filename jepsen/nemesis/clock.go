package nemesis

import (
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

func clockJump(t *turn) error {
	sizes := []time.Duration{300 * time.Millisecond, 3 * time.Second, time.Minute, 2 * time.Hour, 365 * 24 * time.Hour}
	jump := sizes[t.random.IntN(len(sizes))]
	if t.toss() {
		jump = -jump
	}
	t.note("by %v", jump)
	return t.setClocks(agent.Clock{Jump: jump})
}

func clockDrift(t *turn) error {
	speeds := []float64{0, 0.5, 2, 100}
	speed := speeds[t.random.IntN(len(speeds))]
	t.note("at %v times the speed", speed)
	return t.setClocks(agent.Clock{Drift: speed - 1})
}

// clockMemory is how long a node goes by its reading of a peer's clock. Two minorities that are wrong within it could be a majority.
const clockMemory = 3 * time.Second

// setClocks ends with a jump back to the right time.
func (t *turn) setClocks(clock agent.Clock) error {
	t.sleep(time.Until(t.clocksRight.Add(clockMemory)))
	defer func() { t.clocksRight = time.Now() }()
	t.began = time.Now()
	clock.Fault, clock.Since = t.fault, t.began
	return t.order(t.duration(), on(t.pick(minority), func(s *cluster.State) { s.Clock = clock }))
}
