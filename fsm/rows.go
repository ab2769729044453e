package fsm

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"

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
type rows struct{ runs tree[run] }

// runBytes bounds what a change reads and writes again.
const runBytes = 320

// A run is some neighbouring rows, and at least one. Its bytes never change, so a snapshot shares them.
type run struct {
	last  row
	coded []byte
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
	coded        []byte
	previous, at row
	start, end   int
}

// next reports false, and stands on no bytes, after the last row.
func (c *cursor) next() bool {
	c.previous, c.start = c.at, c.end
	coder := wire.Reader(c.coded[c.start:])
	c.at.codeAfter(&coder, c.previous)
	c.end += coder.Offset()
	return c.end > c.start
}

// seek stands on the first row that is not before like.
func (r run) seek(like row) cursor {
	c := cursor{coded: r.coded}
	for c.next() && c.at.before(like) {
	}
	return c
}

// splice returns the run's bytes with some rows in place of the one at the cursor.
func (c *cursor) splice(with ...row) []byte {
	coder := wire.Writer(make([]byte, 0, 2*maxRowBytes))
	for i, previous := 0, c.previous; i < len(with); i, previous = i+1, with[i] {
		with[i].codeAfter(&coder, previous)
	}
	return slices.Concat(c.coded[:c.start], coder.Written(), c.coded[c.end:])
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
		end := cursor{coded: r.coded, previous: r.last, start: len(r.coded), end: len(r.coded)}
		all.runs.add(run{added, end.splice(added)})
		return
	}
	c := r.seek(added)
	if r.coded = c.splice(added, c.at); len(r.coded) > runBytes+maxRowBytes {
		for c = (cursor{coded: r.coded}); c.start < len(r.coded)/2; {
			c.next()
		}
		all.runs.add(run{c.previous, bytes.Clone(r.coded[:c.start])})
		rest := cursor{coded: r.coded, end: c.end}
		r.coded = rest.splice(c.at)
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
		all.runs.add(run{r.last, c.splice(following.at)})
	} else if all.runs.remove(r); c.start > 0 {
		all.runs.add(run{c.previous, c.splice()})
	}
}

func (all *rows) get(like row) (row, bool) {
	r, found := all.runFor(like)
	at := r.seek(like).at
	return at, found && !like.before(at)
}

func (all *rows) first() (row, bool) {
	r, _ := all.runs.first()
	c := cursor{coded: r.coded}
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
