package rabbitmq

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// This file translates a file's virtual hosts, users and permissions.

type vhostEntry struct {
	VHost
	Limits Table `json:"limits"`
}

func (t *translation) vhost() error {
	var v vhostEntry
	if err := read(t, &v); err != nil {
		return err
	}
	return t.putVHost(v)
}

func (t *translation) putVHost(v vhostEntry) error {
	cmd := v.Command()
	t.queueTypes[cmd.Name] = cmd.DefaultQueueType
	return cmp.Or(t.add("", cmd), t.limits("", v.Name, v.Limits))
}

func (t *translation) limits(user, vhost string, table Table) error {
	limits, err := readLimits(table)
	maps.DeleteFunc(limits, func(limit fsm.Limit, value int64) bool { // An export of one virtual host has them twice.
		cmd := fsm.SetLimit{User: user, VHost: vhost, Limit: limit, Value: value}
		repeated := t.limited[cmd]
		t.limited[cmd] = true
		return repeated
	})
	return cmp.Or(err, t.add("", LimitCommands(user, vhost, limits)...))
}

func readLimits(table Table) (fsm.Limits, error) {
	given, limits := &Arguments{table: message.Table(table), of: "limit"}, fsm.Limits{}
	for _, field := range table {
		limits[fsm.Limit(field.Name)], _ = given.Integer(field.Name)
	}
	return limits, given.err
}

func (t *translation) user() error {
	var u struct {
		User
		Limits Table `json:"limits"`
	}
	if err := read(t, &u); err != nil {
		return err
	}
	cmd, err := u.Command(t.ctx, t.cluster.HashPassword)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("user %.255q", u.Name)
	switch had, exists := t.cluster.user(u.Name); {
	case !exists && node.IsDefaultLogin(u.Name, cmd.Hash):
		t.omitted[objectName{kind: "user", name: u.Name}] = true
		t.ignore("this cluster has done away with the default login, and an import does not bring it back", name+" and its permissions")
		return nil
	case u.Name == t.importer && (had.Hash != cmd.Hash || !slices.Equal(had.Tags, cmd.Tags)):
		t.ignore("the user who imports keeps their own password and tags", name)
	default:
		err = t.add("", cmd)
	}
	return cmp.Or(err, t.limits(u.Name, "", u.Limits))
}

func (t *translation) permission() error { return t.grant(new(Permission)) }

func (t *translation) topicPermission() error { return t.grant(new(TopicPermission)) }

func (t *translation) grant(g Grant) error {
	if err := cmp.Or(read(t, &g), t.place(&g.Whose().VHost)); err != nil || t.omitted[objectName{kind: "user", name: g.Whose().User}] {
		return err
	}
	cmd, err := g.Command()
	if err != nil {
		return err
	}
	return t.add("", cmd)
}
