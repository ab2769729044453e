package node

import (
	"context"
	"crypto/tls"

	"github.com/ferrymq/ferry/fsm"
)

// HasCertificate reports whether a client has shown a certificate that the client CA signed. The state is nil without TLS.
func HasCertificate(state *tls.ConnectionState) bool {
	return state != nil && len(state.VerifiedChains) > 0
}

// LoginByCertificate returns the user whom a client's certificate names, for every protocol.
// Like Login, it works without a majority, on the users that this node knows.
func (n *Node) LoginByCertificate(ctx context.Context, state *tls.ConnectionState) (user string, err error) {
	if !HasCertificate(state) {
		return "", fsm.Refuse(fsm.Unauthenticated, "the connection has no client certificate; use TLS with one that the node's --tls-client-ca has signed")
	}
	user = state.VerifiedChains[0][0].Subject.CommonName
	if user == Guest || fsm.CheckUserName(user) != nil {
		return "", fsm.Refuse(fsm.Unauthenticated, "the client certificate's common name is %.64q; issue one that names a user other than guest", user)
	}
	find := func(state *fsm.State) (string, error) {
		if !state.HasUser(user) {
			return "", fsm.Refuse(fsm.Unauthenticated, "the client certificate names %q, who is no user; create them with `ferry user add`", user)
		}
		return user, nil
	}
	if n.machine.view(func(state *fsm.State) { _, err = find(state) }); err != nil {
		return lookAgain(ctx, n, find)
	}
	return user, nil
}
