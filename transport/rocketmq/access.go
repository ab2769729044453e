package rocketmq

import (
	"context"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The protocol fixes it.
	"encoding/base64"
	"hash"
	"net/netip"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/door"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// admit checks who a request is from. All on a connection must be from one user.
func (c *connection) admit(r *request) error {
	user, err := c.identify(r)
	switch {
	case err != nil:
		if c.handle != nil {
			c.end() // Or a client that is no longer let in would keep its share of its group's queues.
		}
		return err
	case c.handle == nil:
		if err := c.connect(user, r); err != nil {
			return err
		}
	case user != c.caller.User:
		return fsm.Refuse(fsm.Forbidden, "the request is from user %q, and its connection from %q; give each user's clients an instance name of their own",
			user, c.caller.User)
	}
	if c.signer.key != "" && c.signer.key != c.provenKey {
		c.provenKey = c.signer.key
		c.handle.EndWithKey(c.provenKey)
	}
	return nil
}

func (c *connection) connect(user string, first *request) error {
	if err := c.node.Welcome(c.socket); err != nil {
		return err
	}
	caller := fsm.Caller{User: user, VHost: fsm.DefaultVHost}
	client := door.ClientOf(c.socket, node.RocketMQ)
	client.Properties = message.Table{{Name: "version_code", Value: message.Int(int64(first.version))}}.Encode()
	handle, err := c.session.Connect(caller, &fsm.Connect{VHost: caller.VHost}, client)
	if err != nil {
		return err
	}
	caller.Connection = handle.ID
	c.caller, c.handle = caller, handle
	context.AfterFunc(handle.Context(), c.end)
	return nil
}

func (c *connection) identify(r *request) (user string, err error) {
	key := r.peek("AccessKey")
	if key == "" && node.HasCertificate(c.tls) {
		if c.certified == "" { // Deleting the user ends the connection.
			c.certified, err = c.node.LoginByCertificate(c.served, c.tls)
		}
		return c.certified, err
	}
	if key == "" {
		if !slices.ContainsFunc(c.config.UnsignedFrom, func(p netip.Prefix) bool { return p.Contains(c.peer.Addr()) }) {
			return "", fsm.Refuse(fsm.Unauthenticated, "a request from %s needs a signature; give the client an access key from `ferry user key add`, "+
				"or allow its address with --rocketmq-unsigned-from", c.peer.Addr())
		}
		return c.config.UnsignedUser, nil
	}
	s := &c.signer
	if !s.current || s.key != key {
		user, secret, err := c.node.AccessKey(c.served, key)
		if err != nil {
			return "", err
		}
		s.use(key, user, secret)
	}
	// Go leaves the token out of what it signs, and Java 4.8 the mark of a look-up by id.
	for _, unsigned := range [...]string{"", "SecurityToken", "_UNIQUE_KEY_QUERY"} {
		if (unsigned == "" || r.peek(unsigned) != "") && s.hasSigned(r, unsigned) {
			return s.user, nil
		}
	}
	*s = signer{}
	return "", c.node.RefuseSignature(c.served)
}

// A signer is the access key that a connection last used.
type signer struct {
	key, user, secret string
	current           bool // It has been looked up since the reader last waited, so deleting it stops the next requests to arrive.
	mac               hash.Hash
	scratch           []byte
}

func (s *signer) forget() { s.current = false }

func (s *signer) use(key, user, secret string) {
	if s.key != key || s.secret != secret {
		s.key, s.secret, s.mac = strings.Clone(key), secret, hmac.New(sha1.New, []byte(secret))
	}
	s.user, s.current = user, true
}

// hasSigned checks the signature, which covers the fields' values in the order of their names, and then the body.
func (s *signer) hasSigned(r *request, unsigned string) bool {
	slices.SortStableFunc(r.fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
	s.mac.Reset()
	for _, f := range r.fields {
		if f.name != "Signature" && f.name != unsigned {
			s.mac.Write(bytesOf(f.value))
		}
	}
	s.mac.Write(r.body)
	s.scratch = s.mac.Sum(s.scratch[:0])
	s.scratch = base64.StdEncoding.AppendEncode(s.scratch, s.scratch)
	return hmac.Equal(s.scratch[sha1.Size:], []byte(r.peek("Signature")))
}
