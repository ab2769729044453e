// Outbox announces an order if, and only if, SQLite has committed it, even when the program dies in between.
//
// Ferry holds the message, so the outbox table has only each transaction's outcome, and nothing polls it.
// This is a module of its own, so that Ferry does not depend on SQLite. Run it with: go run -C examples/outbox .
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite"

	"github.com/ferrymq/ferry/client"
)

const (
	group  = "shop"
	schema = `
		CREATE TABLE orders (item TEXT NOT NULL, quantity INTEGER NOT NULL CHECK (quantity > 0));
		CREATE TABLE outbox (id TEXT PRIMARY KEY, committed BOOLEAN NOT NULL);`
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

type shop struct{ db *sql.DB }

// saveOrder stores an order, and in the same transaction the fact that its message is to be committed.
func (s shop) saveOrder(ctx context.Context, id client.TxID, item string, quantity int) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit, it does nothing.
	if _, err := tx.ExecContext(ctx, `INSERT INTO outbox VALUES (?, TRUE)`, id); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES (?, ?)`, item, quantity); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err) // It may have committed, so leave it to the check.
	}
	return nil
}

// check answers Ferry about a message that was left undecided. It claims the id before it says no,
// so that a slow saveOrder in another process cannot commit afterwards.
func (s shop) check(ctx context.Context, check client.Check) (client.Decision, error) {
	var committed bool
	err := s.db.QueryRowContext(ctx, `INSERT INTO outbox VALUES (?, FALSE)
		ON CONFLICT (id) DO UPDATE SET committed = committed RETURNING committed`, check.ID).Scan(&committed)
	switch {
	case err != nil:
		return client.Unknown, err
	case committed:
		return client.Commit, nil
	}
	return client.Rollback, nil
}

func run(ctx context.Context) (err error) {
	folder, err := os.MkdirTemp("", "outbox")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	db, err := sql.Open("sqlite", filepath.Join(folder, "shop.db")+"?_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	conn, err := client.Dial(ctx, os.Getenv("FERRY_URL"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()

	placed, err := conn.DeclareQueue(ctx, "orders-placed")
	if err != nil {
		return err
	}
	if err := (shop{db}).takeOrders(ctx, conn, placed); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return placed.Consume(ctx, func(_ context.Context, msg *client.Message) error {
		fmt.Printf("announced %s\n", msg.Body)
		if string(msg.Body) == "cocoa" {
			stop()
		}
		return nil
	})
}

func (s shop) takeOrders(ctx context.Context, conn *client.Conn, placed client.Queue) error {
	producer, err := conn.Producer(ctx, group, s.check)
	if err != nil {
		return err
	}
	order := func(item string, quantity int) error {
		return producer.Publish(ctx, placed, []byte(item), func(ctx context.Context, id client.TxID) error {
			return s.saveOrder(ctx, id, item, quantity)
		})
	}
	if err := order("tea", 2); err != nil {
		return err
	}
	if err := order("coffee", 0); err != nil {
		fmt.Println("the database refused coffee")
	}
	if err := producer.Close(); err != nil {
		return err
	}

	// What two programs leave behind: one died before its database transaction, and one after it.
	if _, err := placed.Prepare(ctx, group, []byte("juice"), client.CheckAfter(100*time.Millisecond)); err != nil {
		return err
	}
	id, err := placed.Prepare(ctx, group, []byte("cocoa"), client.CheckAfter(100*time.Millisecond))
	if err != nil {
		return err
	}
	if err := s.saveOrder(ctx, id, "cocoa", 1); err != nil {
		return err
	}
	_, err = conn.Producer(ctx, group, s.check) // The next to start is asked about both, and answers until conn closes.
	return err
}
