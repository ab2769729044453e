package lobby

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestStrangersGiveWayAndMembersAreBounded(t *testing.T) {
	sockets, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sockets.Close() })
	l := New(1)
	l.maxStrangers = 2
	connect := func() (client, server net.Conn) {
		if client, err = net.Dial("tcp", sockets.Addr().String()); err == nil {
			server, err = l.Listener(sockets).Accept()
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = client.Close(), server.Close() })
		return client, server
	}
	_, member := connect()
	began := time.Now()
	oldest, _ := connect()
	if !l.Welcome(member) {
		t.Fatal("the first member found no room")
	}
	_, second := connect()
	if l.Welcome(second) || !l.Welcome(member) {
		t.Error("a full lobby must refuse new members, and only them")
	}
	connect()
	_ = oldest.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || time.Since(began) < patience {
		t.Errorf("the oldest stranger got %v after %v, want to be closed after %v", err, time.Since(began), patience)
	}
	if err := member.Close(); err != nil {
		t.Errorf("the member had been closed: %v", err)
	}
	for !l.Welcome(second) {
		if time.Sleep(sweepGap); time.Since(began) > time.Minute {
			t.Fatal("a closed member keeps its place")
		}
	}
}
