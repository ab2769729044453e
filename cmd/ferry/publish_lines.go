package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/fsm"
)

var errLinesWithBody = errors.New("--lines reads standard input, so it takes no argument; use < FILE or a pipe")

func (c *cli) publishAtomically(ctx context.Context, to envelope) error {
	bodies, err := readLines(ctx)
	if err != nil {
		return err
	}
	return c.request(ctx, nil, tellingHolds(func(ctx context.Context, conn *client.Conn, _ []string) error {
		if err := to.gather(conn, bodies).Commit(ctx); err != nil {
			return err
		}
		return c.print(map[string]int{"published": len(bodies)})
	}))
}

// The limits of an atomic commit, which bound what readLines holds in memory.
const (
	maxAtomicLines = fsm.MaxBatchMessages
	maxAtomicBytes = api.MaxRequestBytes
)

// readLines takes all the lines of standard input, for one atomic commit.
func readLines(ctx context.Context) (bodies [][]byte, err error) {
	size := 0
	if err := eachLine(text(stdin(ctx)), func(line []byte) error {
		if size += len(line); len(bodies) == maxAtomicLines || size > maxAtomicBytes {
			return errors.New("at most 10,000 lines and 20 MiB can be stored together; split the input")
		}
		bodies = append(bodies, bytes.Clone(line))
		return nil
	}); err != nil {
		return nil, fmt.Errorf("line %d: %w (nothing was stored)", len(bodies)+1, err)
	}
	return bodies, nil
}

// linesInFlight is the most lines that await confirmation. The client bounds their bytes.
const linesInFlight = 8192

// publishLines sends lines as they come, and stops reading at the first failure or interrupt.
// Either way it waits for the lines that are under way, so that it can say what became of them.
func (c *cli) publishLines(ctx context.Context, conn *client.Conn, to envelope) error {
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	waiting, patience, cancel := c.patiently(context.WithoutCancel(ctx))
	defer cancel()
	patience.Stop()

	sent := make(chan *client.Confirmation, linesInFlight)
	var readErr error
	go func() {
		defer close(sent)
		exchange := conn.Exchange(to.exchange)
		readErr = eachLine(text(stdin(reading)), func(line []byte) error {
			if reading.Err() != nil {
				return context.Cause(reading)
			}
			sent <- exchange.PublishAsync(waiting, to.key, line, to.options...)
			return nil
		})
	}()

	var outcome linesOutcome
	stopProgress := showProgress(isTerminal(os.Stdin), func() string { return counted(int(outcome.stored.Load()), "line") + " stored" })
	for confirmation := range sent {
		patience.Reset(c.timeout)
		err := confirmation.Wait(waiting)
		patience.Stop()
		if err != nil {
			err = explain(waiting, err)
			stopReading(err)
		}
		outcome.record(err)
	}
	stopProgress()
	if readErr != nil && outcome.failure == nil {
		outcome.record(readErr)
	}
	if outcome.failure != nil {
		return outcome.err()
	}
	return c.print(map[string]int{"published": outcome.lines})
}

var errLongLine = errors.New("it is longer than the 16 MiB that a body may be")

// eachLine calls visit with each line of r, without its LF or CRLF. A line that a read error cuts short is left out.
func eachLine(r io.Reader, visit func(line []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxBodyBytes+len("\r\n"))
	searched := 0 // ScanLines alone would search a long line from its start after every read.
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	for lines.Scan() && lines.Err() == nil {
		if len(lines.Bytes()) > maxBodyBytes {
			return errLongLine
		}
		if err := visit(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLongLine
	}
	return lines.Err()
}

// linesOutcome is the account of lines, recorded in order.
type linesOutcome struct {
	lines      int
	stored     atomic.Int64
	unknown    int
	failure    error // The first.
	failedLine int
}

func (o *linesOutcome) record(err error) {
	o.lines++
	if err == nil {
		o.stored.Add(1)
		return
	}
	if o.failure == nil {
		o.failure, o.failedLine = err, o.lines
	}
	if errors.Is(err, client.ErrOutcomeUnknown) {
		o.unknown++
	}
}

func (o *linesOutcome) err() error {
	stored := int(o.stored.Load())
	account := counted(stored, "line") + " stored"
	if later := stored - (o.failedLine - 1); later > 0 {
		account += fmt.Sprintf(", %d of them after this one", later)
	}
	if o.unknown > 0 {
		account += fmt.Sprintf(", and up to %d more may be", o.unknown)
	}
	return fmt.Errorf("line %d: %w (%s)", o.failedLine, o.failure, account)
}
