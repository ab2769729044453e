package fsm

import "github.com/ferrymq/ferry/message"

// A stream keeps its messages whoever has read them.
type stream struct{ messages backlog }

func (st *stream) append(it item, _ *message.Envelope) {
	it.place = st.messages.len
	st.messages.push(&it)
}

// tendStream returns when the stream next needs tending, or zero.
func (s *State) tendStream(*queue) Time { return 0 }

func (s *State) endStream(q *queue, _ error) (discarded uint64) { return q.stream.messages.len }

func (a *archive) stream(q *queue) {
	if a.Reading() {
		q.stream = &stream{}
	}
	a.backlog(&q.stream.messages)
}
