package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const variablePrefix = "FERRY_"

// variableFor names the environment variable that stands in for a flag.
func variableFor(flag *pflag.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// fromEnvironment sets each flag that was not given from its variable, unless that is empty. It returns those it set.
func fromEnvironment(flags ...*pflag.Flag) ([]*pflag.Flag, error) {
	var set []*pflag.Flag
	for _, flag := range flags {
		value := os.Getenv(variableFor(flag))
		if flag.Changed || value == "" {
			continue
		}
		if err := flag.Value.Set(value); err != nil {
			return nil, fmt.Errorf("%s is %q, which is no value for --%s (%w); correct or unset it", variableFor(flag), value, flag.Name, err)
		}
		set = append(set, flag)
	}
	return set, nil
}
