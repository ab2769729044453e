package fsm

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An archive writes a state to a snapshot or reads one from it, with the same code for both.
// Each concept has a method on it, in its own file.
type archive struct {
	*wire.Coder
	state *State
	refs  []message.Ref
	parts []part
	out   *outlet // Nil unless it is writing parts.
}

// codeAll writes each of the existing things as a record, or reads each record into a new thing and adds it.
func codeAll[T any](a *archive, existing []*T, code, add func(*T)) {
	codeRecords(a, len(existing), func(i int) {
		if !a.Reading() {
			code(existing[i])
			return
		}
		read := new(T)
		if code(read); a.Err() == nil {
			add(read)
		}
	})
}

// codeValues is codeAll for things that are held by value.
func codeValues[T any](a *archive, existing []T, code func(*T), add func(T)) {
	codeRecords(a, len(existing), func(i int) {
		if !a.Reading() {
			code(&existing[i])
			return
		}
		var read T
		if code(&read); a.Err() == nil {
			add(read)
		}
	})
}

// codeEach is codeValues for things that are in no slice.
func codeEach[T any](a *archive, count int, existing iter.Seq[T], code func(*T), add func(T)) {
	if a.Reading() {
		codeValues(a, nil, code, add)
		return
	}
	wire.Count(a.Coder, &count)
	var value T
	for value = range existing {
		record := a.Begin()
		code(&value)
		a.End(record)
		a.spill()
	}
}

// codeMap codes each key and its value as a record, in the keys' order.
func codeMap[M ~map[K]V, K cmp.Ordered, V any](a *archive, m *M, codeKey func(*wire.Coder, *K), codeValue func(*wire.Coder, *V)) {
	type pair struct {
		key   K
		value V
	}
	var pairs []pair
	for _, key := range slices.Sorted(maps.Keys(*m)) {
		pairs = append(pairs, pair{key, (*m)[key]})
	}
	codeValues(a, pairs, func(p *pair) {
		codeKey(a.Coder, &p.key)
		codeValue(a.Coder, &p.value)
	}, func(p pair) { put(m, p.key, p.value) })
}

func codeRecords(a *archive, count int, code func(i int)) {
	wire.Count(a.Coder, &count)
	for i := 0; i < count && a.Err() == nil; i++ {
		record := a.Begin()
		code(i)
		a.End(record)
		a.spill()
	}
}

// link codes a pointer as the key under which an index has it.
func link[K comparable, T any](a *archive, pointer **T, index map[K]*T, codeKey func(*wire.Coder, *K), keyOf func(*T) K) {
	var key K
	if !a.Reading() {
		key = keyOf(*pointer)
	}
	if codeKey(a.Coder, &key); a.Reading() {
		if *pointer = index[key]; *pointer == nil {
			a.Fail()
		}
	}
}

func (a *archive) linkUser(u **user) {
	link(a, u, a.state.users, wire.String, func(u *user) string { return u.name })
}

func (a *archive) linkConnection(conn **connection) {
	link(a, conn, a.state.connections, wire.Uint, func(conn *connection) ConnectionID { return conn.id })
}

func (a *archive) linkVHost(v **vhost) {
	link(a, v, a.state.vhostsByID, wire.Uint, func(v *vhost) vhostID { return v.id })
}

// ref codes a reference to a message that must stay on disk.
func (a *archive) ref(ref *message.Ref) {
	codeRef(a.Coder, ref)
	a.refs = append(a.refs, *ref)
}
