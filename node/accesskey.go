package node

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
)

// ErrBadAccessKey is also the answer to a wrong signature, so that a refusal does not show which keys exist.
var ErrBadAccessKey = fsm.Refuse(fsm.Unauthenticated, "the access key or its secret is wrong; check both, or make a key with `ferry user key add`")

// AccessKey returns a key's user and secret. Finding a key that this node knows costs a map look-up, and needs no majority.
func (n *Node) AccessKey(ctx context.Context, id string) (user, secret string, err error) {
	find := func(state *fsm.State) (fsm.AccessKey, error) {
		if key, found := state.AccessKey(id); found {
			return key, nil
		}
		return fsm.AccessKey{}, ErrBadAccessKey
	}
	var key fsm.AccessKey
	if n.machine.view(func(state *fsm.State) { key, err = find(state) }); err != nil && fsm.CheckAccessKeyID(id) == nil {
		key, err = lookAgain(ctx, n, find)
	}
	return key.User, key.Secret, err
}

// RefuseSignature returns ErrBadAccessKey, after as long as an unknown key takes.
func (n *Node) RefuseSignature(ctx context.Context) error {
	d := n.beginDoubt()
	defer d.end()
	d.pause(ctx)
	return ErrBadAccessKey
}

var errKeyDeleted = fsm.Refuse(fsm.Unauthenticated, "the access key has been deleted; give the client another, from `ferry user key add`")

// EndWithKey has the connection's context end when an access key is deleted. It replaces any earlier key.
func (conn *Connection) EndWithKey(id string) {
	conn.session.handles.mu.Lock()
	conn.accessKey = id
	conn.session.handles.mu.Unlock()
	conn.session.node.machine.view(func(state *fsm.State) {
		if _, found := state.AccessKey(id); !found { // It has gone since the signature was checked.
			conn.end(errKeyDeleted)
		}
	})
}

// endSignedWith needs mu.
func (h *handles) endSignedWith(id string) {
	for _, conn := range h.connections {
		if conn.accessKey == id {
			conn.end(errKeyDeleted)
		}
	}
}
