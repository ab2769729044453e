package peer

import (
	"net"
	"time"
)

// A partition can leave a connection silent for long after it heals: TCP waits longer before each retry, and a firewall
// may have forgotten it. A call that waits for the peer's disk has a long timeout, and would sit that out.
// So once a silent peer is heard again, the calls that were waiting meanwhile get only a moment more.

// patientCalls are the connections of the calls with long timeouts. True marks one that has waited through a silence.
type patientCalls map[*conn]bool

// exchangePatiently is exchange for a call with a long timeout.
func (r *remote) exchangePatiently(c *conn, req request, response head) error {
	r.mu.Lock()
	r.patient[c] = false
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.patient, c)
	}()
	return r.exchange(c, req, response)
}

// noteSilence also closes the idle connections, each of which could cost another timeout.
func (r *remote) noteSilence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.patient {
		r.patient[c] = true
	}
	for _, c := range r.idle {
		c.close()
	}
	r.idle = nil
}

// hurry follows any reply. The caller holds the remote's mutex.
func (calls patientCalls) hurry() {
	for c, waited := range calls {
		if waited {
			c.expireIn(briefCall)
			delete(calls, c)
		}
	}
}

// A short partition can also silence an append's connection alone, between two heartbeats, and then nothing shows it.
// So an append is soon tried again on another. If it was only slow, that try waits for it.
const (
	firstAppendCall = 3 * time.Second
	slowestLink     = 1 << 20 // Bytes a second.
)

// firstPatience returns the timeout of an append's first try.
func firstPatience(entries [][]byte) time.Duration {
	timeout := firstAppendCall
	for _, data := range entries {
		timeout += time.Duration(len(data)) * time.Second / slowestLink
	}
	return min(timeout, bulkCall)
}

// forwardStall is how long a socket may take over one buffer of forwarded batches.
const forwardStall = 2 * time.Second

// A steadyWriter fails once its socket has stopped taking bytes. Forwarding gets no replies that could show a silence.
type steadyWriter struct{ socket net.Conn }

func (w steadyWriter) Write(p []byte) (int, error) {
	_ = w.socket.SetWriteDeadline(time.Now().Add(forwardStall))
	return w.socket.Write(p)
}
