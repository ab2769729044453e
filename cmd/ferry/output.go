package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/ferrymq/ferry/internal/lists"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func isFile(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// printable spells out, as Go escapes, whatever a terminal might obey rather than show.
func printable(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && r != utf8.RuneError {
			out.WriteRune(r)
		} else {
			quoted := strconv.Quote(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// highControls are the control characters that JSON may leave as they are, and that some terminals obey.
var highControls = regexp.MustCompile(`[\x{80}-\x{9f}]`)

// jsonLine encodes value as one line, with its newline.
func jsonLine[T any](value T) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil || bytes.IndexByte(line.Bytes(), 0xC2) < 0 {
		return line.Bytes(), err
	}
	return highControls.ReplaceAllFunc(line.Bytes(), func(control []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, control[1])
	}), nil
}

func printJSON[T any](value T) error {
	line, err := jsonLine(value)
	if err == nil {
		_, err = os.Stdout.Write(line)
	}
	return err
}

// print gives a command's result: value to a script, or lines to a person.
func (c *cli) print(value any, lines ...string) error {
	if c.json {
		return printJSON(value)
	}
	for _, line := range lines {
		if _, err := fmt.Println(printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// printList gives items to a script, or a table of them to a person. The heading's columns are separated by commas.
func printList[T any](c *cli, items []T, heading string, row func(T) []string) error {
	if c.json {
		return printJSON(append([]T{}, items...))
	}
	out := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(heading, ",", "\t"))
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = printable(cell)
			if cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return out.Flush()
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func timestamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

const eraseLine = "\r\x1b[K"

// showProgress keeps a line of status on standard error, if that is a terminal, until it is stopped.
// It shows nothing if the terminal is busy with text that the line would garble.
func showProgress(busy bool, status func() string) (stop func()) {
	if busy || !isTerminal(os.Stderr) {
		return func() {}
	}
	stopped := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		defer fmt.Fprint(os.Stderr, eraseLine)
		for ticks := time.Tick(250 * time.Millisecond); ; {
			select {
			case <-ticks:
				fmt.Fprint(os.Stderr, eraseLine, status())
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
	}
}

func formatPairs[K ~string, V any](pairs map[K]V) string {
	return strings.Join(lists.Map(slices.Sorted(maps.Keys(pairs)), func(name K) string {
		return fmt.Sprintf("%s=%v", name, pairs[name])
	}), " ")
}
