package node

import (
	"net"

	"github.com/ferrymq/ferry/fsm"
)

// connectionBytes is what a client's socket counts for against the node's memory.
const connectionBytes = 64 << 10

// ThroughLobby bounds the sockets that a listener accepts, together with those of the node's others.
func (n *Node) ThroughLobby(listener net.Listener) net.Listener { return n.lobby.Listener(listener) }

// WelcomeIfRoom is Welcome for operators' requests, which a full node still answers.
func (n *Node) WelcomeIfRoom(socket net.Conn) { n.lobby.Welcome(socket) }

// Welcome counts a socket as logged in, however often it is called, or refuses it if the node has too many.
func (n *Node) Welcome(socket net.Conn) error {
	if socket == nil || n.lobby.Welcome(socket) {
		return nil
	}
	err := n.errCrowded()
	n.WarnOfLogin(n.logger, "client", socket.RemoteAddr().String(), "cause", err.Error())
	return err
}

// CheckRoom returns the refusal that another login would meet at Welcome.
func (n *Node) CheckRoom() error {
	if n.lobby.HasRoom() {
		return nil
	}
	return n.errCrowded()
}

func (n *Node) errCrowded() error {
	return fsm.Refuse(fsm.Unavailable, "this node has %d connections, which is its limit; use another node, or give this one more memory and open files",
		n.lobby.MaxMembers())
}
