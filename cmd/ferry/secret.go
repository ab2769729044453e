package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// secret comes from the file, if one is named, and otherwise from the variable.
// An error leaves out the path, which may be the secret itself, given by mistake.
func secret(path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	file, err := os.Open(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("%w; give the path of a file that this user can read, or put the secret itself in %s", failure.Err, variable)
	}
	defer file.Close() //nolint:errcheck // It is only read.
	secret, err := readSecret(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}

// urlLogin splits off a URL's scheme with its user, and its password.
var urlLogin = regexp.MustCompile(`(?s)(://[^:/]*):(.*)@`)

// checkLoginArgument refuses a password where other users of the machine can read it. Everyone knows guest's.
func checkLoginArgument(flag, argument, urlVariable, passwordVariable string) error {
	if login := urlLogin.FindString(argument); login != "" && login != "://guest:guest@" {
		return fmt.Errorf("%s has a password, which every user of this machine can see; put the URL in %s, or name only the user and set %s or %[3]s_FILE",
			flag, urlVariable, passwordVariable)
	}
	return nil
}

// findPassword completes a URL that names only a user. Call it before any timeout begins, since it may ask.
func (c *cli) findPassword(ctx context.Context) (err error) {
	c.url, err = withPassword(ctx, c.url, "FERRY_PASSWORD", "Password to log in: ")
	return err
}

func withPassword(ctx context.Context, address, variable, question string) (string, error) {
	parts := urlParts.FindStringSubmatch(address)
	user, hasUser := strings.CutSuffix(parts[1], "@")
	if !hasUser || urlLogin.MatchString(parts[1]) {
		return address, nil
	}
	password, err := secret(os.Getenv(variable+"_FILE"), variable)
	if err != nil {
		return address, fmt.Errorf("%s_FILE: %w", variable, err)
	}
	if password == "" && isTerminal(os.Stdin) && isTerminal(os.Stderr) { // A shell that completes a word hides the second.
		if password, err = prompt(ctx, question); err != nil {
			return address, err
		}
	}
	if password == "" {
		return address, fmt.Errorf("the URL has a user and no password; set %s or %[1]s_FILE", variable)
	}
	return user + ":" + url.PathEscape(password) + "@" + strings.Join(parts[2:], ""), nil
}

// hidePasswords hides those of URLs that were given in the wrong place, and so are quoted in an error.
func hidePasswords(text string) string {
	for _, given := range slices.Concat(os.Args, os.Environ()) {
		if login := urlLogin.FindStringSubmatch(given); login != nil {
			quoted := strconv.Quote(login[0])
			text = strings.NewReplacer(login[0], login[1]+":***@", quoted[1:len(quoted)-1], login[1]+":***@").Replace(text)
		}
	}
	return text
}

var secretFlag = regexp.MustCompile(`pass|secret`)

// withoutSecret rewords those of pflag's errors that quote what may be a secret.
func withoutSecret(err error) error {
	const remedy = "a secret is never an argument, so give it in a variable, a file or standard input"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("unknown flag: -%s", unknown.GetSpecifiedName())
	} else if ok && secretFlag.MatchString(unknown.GetSpecifiedName()) {
		return fmt.Errorf("unknown flag: --%s; %s", strings.Fields(unknown.GetSpecifiedName())[0], remedy)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && secretFlag.MatchString(invalid.GetFlag().Name) {
		return fmt.Errorf("--%s does not take that value; %s", invalid.GetFlag().Name, remedy)
	}
	if malformed, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		name, _, _ := strings.Cut(malformed.GetSpecifiedFlag(), "=")
		return fmt.Errorf("bad flag syntax: %s", name)
	}
	return err
}
