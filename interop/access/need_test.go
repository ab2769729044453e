package access_test

import (
	"cmp"
	"slices"
	"strings"
)

type (
	tag   string
	right string
)

const (
	management    tag = "management"
	policymaker   tag = "policymaker"
	monitoring    tag = "monitoring"
	administrator tag = "administrator"

	configure right = "configure"
	write     right = "write"
	read      right = "read"
)

var everyRight = []right{configure, write, read}

// shortOf has, for each tag, the most that a user can have without it.
var shortOf = map[tag][]tag{
	management:    {"impersonator"},
	policymaker:   {management, monitoring},
	monitoring:    {management, policymaker},
	administrator: {management, policymaker, monitoring},
}

// A need is what docs/access.md says that an operation takes. It is written here by hand, and never read from a door.
type need struct {
	public string // Why it needs no login, if so.
	tag    tag
	// outsider is the most tags that do not stand in for permissions on the virtual host. It is nil if none is concerned.
	outsider []tag
	rights   []right

	sight   string  // Text that only the permitted may be shown. Others may get an answer without it.
	refusal verdict // What a refusal may also look like.
	fault   string  // Part of the error that the permitted get, if the request cannot succeed here.
}

var (
	// anyUser is for what concerns only the caller, or no virtual host.
	anyUser = need{}
	// member needs any permissions on the virtual host, and observer those or the tag monitoring.
	member   = need{outsider: []tag{administrator}}
	observer = need{outsider: shortOf[monitoring]}

	policymakers   = need{tag: policymaker, outsider: shortOf[administrator]}
	monitors       = need{tag: monitoring}
	administrators = need{tag: administrator}
)

func public(reason string) need { return need{public: reason} }

func may(rights ...right) need { return need{outsider: member.outsider, rights: rights} }

func (n need) tagged(t tag) need        { n.tag = t; return n }
func (n need) toSee(text string) need   { n.sight = text; return n }
func (n need) refusedAs(v verdict) need { n.refusal = v; return n }
func (n need) endsIn(fault string) need { n.fault = fault; return n }

// A standing is what the caller has been given. It always has every permission on some other virtual host.
type standing struct {
	tags   []tag
	inside bool // It has permissions on the scene's virtual host.
	rights []right
}

// A trial is one caller's attempt.
type trial struct {
	name     string
	password string // Empty for no login at all.
	standing
	want verdict
}

// trials gives each refused caller all but one thing, and the permitted one nothing to spare.
func (n need) trials(doorTag tag) []trial {
	if n.public != "" {
		return []trial{{"no login, since " + n.public, "", standing{}, allowed}}
	}
	everything := standing{[]tag{administrator}, true, everyRight}
	all := []trial{{"no login", "", everything, unauthenticated}, {"a wrong password", "wrong", everything, unauthenticated}}
	refuse := func(name string, s standing) { all = append(all, trial{name, password, s, forbidden}) }
	if n.outsider != nil {
		refuse("the wrong virtual host", standing{tags: n.outsider})
	}
	for i, missing := range everyRight {
		if slices.Contains(n.rights, missing) {
			tags := append(slices.Clone(shortOf[administrator]), cmp.Or(n.tag, "other"))
			refuse("no "+string(missing)+" permission", standing{tags, true, slices.Concat(everyRight[:i], everyRight[i+1:])})
		}
	}
	for _, missing := range []tag{doorTag, n.tag} {
		if missing != "" {
			refuse("no tag "+string(missing), standing{shortOf[missing], true, everyRight})
		}
	}
	least := standing{[]tag{cmp.Or(n.tag, doorTag, "other")}, n.outsider != nil, n.rights}
	return append(all, trial{"permitted", password, least, allowed})
}

func (n need) accepts(want verdict, got outcome, sight string) bool {
	sees := got.verdict == allowed && strings.Contains(got.text, sight)
	switch {
	case want == allowed && n.fault != "":
		return (got.verdict == failed || got.verdict == notFound) && strings.Contains(got.text, n.fault)
	case want == allowed:
		return sees
	case want == forbidden && got.verdict == allowed:
		return !sees
	}
	return got.verdict == want || got.verdict == n.refusal && (want == forbidden || n.refusal == unanswered)
}
