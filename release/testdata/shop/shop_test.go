package shop

import (
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

func TestOrder(t *testing.T) {
	conn, err := client.Dial(t.Context(), ferrytest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := Order(t.Context(), conn, "tea"); err != nil {
		t.Fatal(err)
	}
	if got, err := conn.Queue("orders").Get(t.Context()); err != nil || string(got.Body) != "tea" {
		t.Fatalf("got %v, %v", got, err)
	}
}
