package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/internal/secure"
)

func checkTLS(c secure.Config) error {
	switch {
	case (c.Certificate == "") != (c.Key == ""):
		return errors.New("TLS needs both a certificate and its key; give --tls-cert and --tls-key, which may name one file")
	case c.Certificate == "" && c.ClientCA != "":
		return errors.New("--tls-client-ca does nothing without TLS; give --tls-cert and --tls-key too")
	case c.Certificate == "" && !slices.Equal(c.PlaintextFrom, Defaults().TLS.PlaintextFrom):
		return errors.New("--plaintext-from does nothing without TLS; give --tls-cert and --tls-key too")
	}
	return nil
}

func (s *Server) openGate() (err error) {
	ctx, stop := context.WithCancel(context.Background())
	s.onStop(func() error {
		stop()
		return nil
	})
	s.gate, err = secure.Open(ctx, s.config.TLS, s.config.Logger)
	return err
}

// refusePlaintext answers nothing but the probes to a client that needs TLS. They take no login, and tell no secret.
func (s *Server) refusePlaintext(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil && r.URL.Path != "/livez" && r.URL.Path != "/readyz" {
			if err := s.gate.CheckPlaintext(r.RemoteAddr, r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()); err != nil {
				http.Error(w, err.Error(), http.StatusForbidden)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
