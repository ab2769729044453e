package server

import "github.com/ferrymq/ferry/node"

// Node lets a test stand in for a front door.
func (s *Server) Node() *node.Node { return s.node }
