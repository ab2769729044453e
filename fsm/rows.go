package fsm

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A row says something of one stored message. Rows are ordered by key, and then as their messages lie in the log.
type row struct{ key, index, offset, value int64 }

func (r row) before(other row) bool {
	if r.key != other.key {
		return r.key < other.key
	}
	return r.index != other.index && uint64(r.index) < uint64(other.index) || r.index == other.index && r.offset < other.offset
}

const maxRowBytes = 4 * binary.MaxVarintLen64

// codeAfter codes a row as its differences from the one before.
func (r *row) codeAfter(c *wire.Coder, before row) {
	change := row{r.key - before.key, r.index - before.index, r.offset - before.offset, r.value - before.value}
	wire.Int(c, &change.key)
	wire.Int(c, &change.index)
	wire.Int(c, &change.offset)
	wire.Int(c, &change.value)
	*r = row{before.key + change.key, before.index + change.index, before.offset + change.offset, before.value + change.value}
}

// rows are a sorted set at a few bytes each, in whatever order they come and go.
type rows struct {
	runs  tree[run]
	epoch uint64 // Rises with each snapshot. A run of an earlier epoch is shared, and is copied before it changes.
}

const (
	runBytes = 320 // It bounds what a change reads and moves.
	runSlack = 48  // Room for a few more rows, since copying at each would scatter runs among garbage.
)

// A run is some neighbouring rows, and at least one.
type run struct {
	last  row
	coded []byte
	epoch uint64
}

func (r run) before(other run) bool { return r.last.before(other.last) }

func (r *run) code(c *wire.Coder) {
	r.last.codeAfter(c, row{})
	if wire.Bytes(c, &r.coded); c.Reading() {
		r.coded = bytes.Clone(r.coded)
	}
}

// A cursor stands on a row of a run, which lies in its bytes from start to end.
type cursor struct {
	reader       wire.Coder
	previous, at row
	start, end   int
}

// cursor stands before the first row.
func (r run) cursor() cursor { return cursor{reader: wire.Reader(r.coded)} }

// next reports false, and stands on no bytes, after the last row.
func (c *cursor) next() bool {
	c.previous, c.start = c.at, c.end
	c.at.codeAfter(&c.reader, c.previous)
	c.end = c.reader.Offset()
	return c.end > c.start
}

// seek stands on the first row that is not before like.
func (r run) seek(like row) cursor {
	c := r.cursor()
	for c.next() {
		if !c.at.before(like) {
			break
		}
	}
	return c
}

// splice returns the run with some rows in place of the bytes that the cursor stands on.
func (all *rows) splice(r run, c cursor, with ...row) run {
	coder := wire.Writer(make([]byte, 0, 2*maxRowBytes))
	for i, previous := 0, c.previous; i < len(with); i, previous = i+1, with[i] {
		with[i].codeAfter(&coder, previous)
	}
	if size := len(r.coded) - (c.end - c.start) + len(coder.Written()); r.epoch != all.epoch || size > cap(r.coded) {
		r = all.copyOf(r.last, r.coded, size)
	}
	r.coded = slices.Replace(r.coded, c.start, c.end, coder.Written()...)
	return r
}

func (all *rows) copyOf(last row, coded []byte, size int) run {
	return run{last, append(slices.Grow([]byte(nil), size+runSlack), coded...), all.epoch}
}

// runFor returns the first run that does not end before a row.
func (all *rows) runFor(like row) (run, bool) {
	for r := range all.runs.from(run{last: like}) {
		return r, true
	}
	return run{}, false
}

// add takes a row that the set does not have.
func (all *rows) add(added row) {
	r, found := all.runFor(added)
	if !found {
		if r, found = all.runs.last(); found && len(r.coded) < runBytes {
			all.runs.remove(r)
		} else {
			r = run{}
		}
		end := cursor{previous: r.last, start: len(r.coded), end: len(r.coded)}
		r.last = added
		all.runs.add(all.splice(r, end, added))
		return
	}
	c := r.seek(added)
	if r = all.splice(r, c, added, c.at); len(r.coded) > runBytes+maxRowBytes {
		for c = r.cursor(); c.start < len(r.coded)/2; {
			c.next()
		}
		all.runs.add(all.copyOf(c.previous, r.coded[:c.start], c.start))
		rest := r.coded[c.end:]
		r = all.splice(all.copyOf(r.last, rest, len(rest)), cursor{}, c.at)
	}
	all.runs.add(r)
}

func (all *rows) remove(like row) {
	r, found := all.runFor(like)
	c := r.seek(like)
	if !found || like.before(c.at) {
		return
	}
	if following := c; following.next() {
		c.end = following.end
		all.runs.add(all.splice(r, c, following.at))
	} else if all.runs.remove(r); c.start > 0 {
		r.last = c.previous
		all.runs.add(all.splice(r, c))
	}
}

func (all *rows) get(like row) (row, bool) {
	r, found := all.runFor(like)
	at := r.seek(like).at
	return at, found && !like.before(at)
}

func (all *rows) first() (row, bool) {
	r, _ := all.runs.first()
	c := r.cursor()
	found := c.next()
	return c.at, found
}

// from yields the rows that are not before start. The set must not change meanwhile.
func (all *rows) from(start row) iter.Seq[row] {
	return func(yield func(row) bool) {
		for r := range all.runs.from(run{last: start}) {
			for c := r.seek(start); c.end > c.start; c.next() {
				if !yield(c.at) {
					return
				}
			}
		}
	}
}

func (all *rows) all() iter.Seq[row] { return all.from(row{key: math.MinInt64}) }

// rows puts a set among a snapshot's parts, as shareTree does.
func (a *archive) rows(all *rows, refsOf func(run, func(message.Ref))) {
	all.epoch++
	shareTree(a, &all.runs, (*run).code, refsOf)
}
