package main

import (
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/lists"
)

// printConfiguration shows a person the settings that are in force or disabled, and where each comes from.
// It follows another table, and prints nothing if there are none.
func (c *cli) printConfiguration(configuration client.Configuration) error {
	names := lists.Map(configuration.Effective, client.Setting.Name)
	for _, name := range configuration.Changed {
		if _, set := configuration.Effective.Get(name); !set {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	fmt.Println()
	return printList(c, names, "SETTING,VALUE,FROM", func(name client.SettingName) []string {
		value, source := "off", string(configuration.Source(name))
		if setting, set := configuration.Effective.Get(name); set {
			value = settingValue(setting)
		}
		if source == string(client.SourcePolicy) {
			source += " " + configuration.Policy
		} else if source == string(client.SourceOperatorPolicy) {
			source += " " + configuration.OperatorPolicy
		}
		return []string{hyphenated(name), value, source}
	})
}

// formatSettings gives settings on one line, by the names of their flags.
func formatSettings(settings client.Settings) string {
	return strings.Join(lists.Map(settings, func(s client.Setting) string { return hyphenated(s.Name()) + "=" + settingValue(s) }), " ")
}

func settingValue(s client.Setting) string {
	switch text := s.Text(); {
	case text == "":
		return `""`
	case s.Duration() > 0 && text == s.Duration().String():
		return formatDuration(s.Duration())
	default:
		return text
	}
}
