package fsm

import (
	"slices"
	"testing"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A backlogModel does the same to a backlog and to a slice.
type backlogModel struct {
	generator
	backlog backlog
	want    []item
	last    item
}

// nextItem mostly changes little, as messages do, and now and then changes a field to anything.
func (m *backlogModel) nextItem() item {
	it := &m.last
	it.place += 1 + mostly(m.generator, 0, m.Uint64N(50))
	it.ref.Offset += it.ref.Size
	switch m.IntN(20) {
	case 0:
		it.ref, it.bodySize = message.Ref{Index: m.Uint64(), Offset: m.Uint32(), Size: m.Uint32()}, m.Uint32()
	case 1:
		it.arrived, it.expires, it.retryAt = Time(m.Uint64()), Time(m.Uint64()), Time(m.Uint64())
	case 2:
		it.key, it.priority, it.cause = orderKey(m.Uint64()), uint8(m.Uint32()), message.Cause(m.Uint32())
	case 3:
		it.redeliveries, it.failures, it.crashes = m.Uint32(), m.Uint32(), uint8(m.Uint32())
	}
	return *it
}

// place returns one that the backlog has, had, or never will.
func (m *backlogModel) place() uint64 {
	return pick(m.generator, pick(m.generator, m.want...).place, m.Uint64N(m.last.place+3), m.last.place)
}

func (m *backlogModel) remove() {
	places := some(m.generator, 20, m.place)
	for first, n := m.place(), pick[uint64](m.generator, 0, 0, 10, 1000); n > 0; n-- { // Enough to empty chunks.
		places = append(places, first+n-1, m.last.place-n%100)
	}
	slices.Sort(places)
	places = slices.Compact(places)
	var got, want []item
	m.backlog.remove(places, func(it item) { got = append(got, it) })
	m.want = slices.DeleteFunc(m.want, func(it item) bool {
		_, doomed := slices.BinarySearch(places, it.place)
		if doomed {
			want = append(want, it)
		}
		return doomed
	})
	if !slices.Equal(got, want) {
		m.tb.Fatalf("%d items were removed, want %d others", len(got), len(want))
	}
}

func (m *backlogModel) step() {
	switch count := pick(m.generator, 1, 3, 100, 700); m.IntN(6) {
	case 0, 1, 2:
		for range count {
			it := m.nextItem()
			m.backlog.push(&it)
			m.want = append(m.want, it)
		}
	case 3:
		for range min(mostly(m.generator, count, len(m.want)), len(m.want)) {
			if got := m.backlog.pop(); got != m.want[0] {
				m.tb.Fatalf("popped %+v, want %+v", got, m.want[0])
			}
			m.want = m.want[1:]
		}
	case 4:
		m.remove()
	default:
		c := wire.Reader(encode(&m.backlog, func(c *wire.Coder, b *backlog) { b.code(&archive{Coder: c}) }))
		m.backlog = backlog{}
		if m.backlog.code(&archive{Coder: &c}); c.Err() != nil {
			m.tb.Fatal(c.Err())
		}
	}
}

func (m *backlogModel) checkFrom(place uint64) {
	start, _ := slices.BinarySearchFunc(m.want, item{place: place}, item.compare)
	got := slices.Collect(m.backlog.from(func(it item) bool { return it.place >= place }))
	if m.backlog.len != uint64(len(m.want)) || !slices.Equal(got, m.want[start:]) {
		m.tb.Fatalf("a backlog of %d has %d items from place %d, want %d and %d", m.backlog.len, len(got), place, len(m.want), len(m.want)-start)
	}
}

func TestBacklogBehavesAsAList(t *testing.T) {
	eachSeed(t, func(t *testing.T, g generator) {
		m, shared, mostChunks := &backlogModel{generator: g}, map[*backlog][]item{}, 0
		for step := 0; step < 30 || mostChunks < 10; step++ {
			m.step()
			m.checkFrom(pick(g, 0, m.place()))
			if mostChunks = max(mostChunks, len(m.backlog.chunks)); g.oneIn(10) {
				shared[m.backlog.share()] = slices.Clone(m.want)
			}
		}
		for b, want := range shared {
			if !slices.Equal(slices.Collect(b.all()), want) {
				t.Fatal("a shared backlog has changed")
			}
		}
	})
}

// Each of a queue's lanes is given every place, and most of those are not its own.
func TestRemovalWritesEachChunkOnce(t *testing.T) {
	var b backlog
	var absent []uint64
	for place := range uint64(5000) {
		b.push(&item{place: 1 + 1000*place})
	}
	for place := range uint64(PageSize) {
		absent = append(absent, b.tail.place+1+place)
	}
	remove := func(places []uint64) float64 { return testing.AllocsPerRun(20, func() { b.remove(places, nil) }) }
	if one, all := remove(absent[:1]), remove(absent); all > one {
		t.Errorf("passing over %d places takes %v allocations, and one takes %v", len(absent), all, one)
	}
}
