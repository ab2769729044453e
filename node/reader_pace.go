package node

import (
	"context"
	"slices"
)

// A Pacer says how many of some messages a reader may load now, and at least one. It may wait for memory.
// If it is called again before they are returned, those that it allowed before will not be.
type Pacer func(ctx context.Context, count int, sizeOf func(i int) uint32) (int, error)

// Pace has the reader ask before it loads anything.
func (r *Reader) Pace(pacer Pacer) { r.pacer, r.stride = pacer, 2*OwnBytes }

// Pace has the member ask before it loads anything.
func (m *GroupMember) Pace(pacer Pacer) { m.reader.Pace(pacer) }

// pace leaves for the next scan what there is no memory for.
func (r *Reader) pace(ctx context.Context) error {
	if r.pacer == nil || len(r.records) == 0 {
		r.shed()
		return nil
	}
	allowed, err := r.pacer(ctx, len(r.records), func(i int) uint32 { return r.records[i].Ref.Size })
	if err != nil {
		return err
	}
	if allowed == len(r.records) {
		r.stride = min(2*r.stride, scanBytes)
		return nil
	}
	r.stride = 0
	for _, record := range r.records[:allowed] {
		r.stride += 2 * cost(record.Ref)
	}
	cut := slices.IndexFunc(r.runs, func(run Run) bool { return run.end > allowed })
	if run := &r.runs[cut]; run.start < allowed {
		run.end, run.Next, run.partial = allowed, r.records[allowed].Offset, true
		cut++
	}
	if cut < len(r.runs) {
		r.turn = r.runs[cut].cursor
	}
	r.runs, r.records = r.runs[:cut], r.records[:allowed]
	r.shed()
	return nil
}

// shed drops the buffers of a full scan, which a crowd of stalled or idle readers would otherwise each keep.
func (s *scanner) shed() {
	if len(s.records) <= OwnBytes/minCost && cap(s.records) > 4*OwnBytes/minCost {
		clear(s.runs[len(s.runs):cap(s.runs)])
		s.records, s.order, s.refs = append([]Record(nil), s.records...), nil, nil
	}
}
