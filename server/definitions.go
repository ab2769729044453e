package server

import (
	"context"
	"fmt"
	"os"

	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// readDefinitions comes before the data folder is touched.
func (s *Server) readDefinitions() error {
	if s.config.Definitions == "" {
		return nil
	}
	file, err := os.Open(s.config.Definitions)
	if err != nil {
		return fmt.Errorf("--definitions: %w; give a file that this user can read", err)
	}
	defer file.Close() //nolint:errcheck // It is only read.
	if s.definitions, err = rabbitmq.ReadDefinitions(file, rabbitmq.MaxDefinitionsBytes); err != nil {
		return fmt.Errorf("--definitions %s: %w", s.config.Definitions, err)
	}
	return nil
}

// loadDefinitions runs before the node serves anyone, so a client that finds it ready finds them too.
func (s *Server) loadDefinitions(ctx context.Context, session *node.Session) error {
	if s.definitions == nil {
		return nil
	}
	report, loaded, err := s.definitions.Preload(ctx, s.node, session, s.name)
	if err != nil {
		return fmt.Errorf("--definitions %s: %w", s.config.Definitions, err)
	}
	if s.definitions = nil; loaded {
		s.config.Logger.Info("loaded the definitions", "file", s.config.Definitions)
		report.LogIgnored(s.config.Logger)
	}
	return nil
}
