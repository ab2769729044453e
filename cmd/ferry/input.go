package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stdin is standard input, whose reads fail once ctx ends.
func stdin(ctx context.Context) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(writer, os.Stdin)
		writer.CloseWithError(err)
	}()
	return reader
}

// text honours a byte-order mark, and leaves all other input as it is.
func text(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// The decoder waits for three bytes, which would hold back a slow pipe's short first line. No mark begins below 0xEF.
	if first, err := buffered.Peek(1); err != nil || first[0] < 0xEF {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// readSecret reads a secret as people save it: a byte-order mark and the ends of lines after it are no part of it.
func readSecret(r io.Reader) (string, error) {
	const limit = 64 << 10
	content, err := io.ReadAll(io.LimitReader(text(r), limit+1))
	secret := strings.TrimRight(string(content), "\r\n")
	switch {
	case err != nil:
		return "", err
	case len(content) > limit:
		return "", errors.New("it holds more than 64 KiB; give the secret alone")
	case secret == "":
		return "", errors.New("it is empty; put the secret in it")
	}
	return secret, nil
}

// readPassword prompts twice without echo if there is someone to ask, and otherwise reads standard input.
func readPassword(ctx context.Context, fromStdin bool) (string, error) {
	if fromStdin || !isTerminal(os.Stdin) {
		password, err := readSecret(stdin(ctx))
		if err != nil {
			return "", fmt.Errorf("read the password from standard input: %w", err)
		}
		return password, nil
	}
	password, err := prompt(ctx, "New password: ")
	if err != nil {
		return "", err
	}
	again, err := prompt(ctx, "The same again: ")
	if err == nil && again != password {
		err = errors.New("the two passwords differ, so nothing was changed; try again")
	}
	return password, err
}

func prompt(ctx context.Context, question string) (string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	fmt.Fprint(os.Stderr, question)
	defer fmt.Fprintln(os.Stderr)
	var answer []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		answer, err = term.ReadPassword(terminal)
		answered <- err
	}()
	select {
	case err := <-answered:
		return string(answer), err
	case <-ctx.Done():
		return "", errors.Join(context.Cause(ctx), term.Restore(terminal, state))
	}
}

// unreadable adds the remedy for a FILE argument that did not open.
func unreadable(err error) error {
	return fmt.Errorf("%w; give a file that this user can read, or - for standard input", err)
}
