package rabbitmq

import "github.com/ferrymq/ferry/fsm"

// A Grant is a *Permission or a *TopicPermission.
type Grant interface {
	// Whose may be changed.
	Whose() *Grantee
	// Command returns the command that grants it.
	Command() (fsm.Command, error)
}

// A Grantee is a user in one virtual host.
type Grantee struct {
	User  string `json:"user"`
	VHost string `json:"vhost"`
}

// Whose implements Grant.
func (g *Grantee) Whose() *Grantee { return g }

// A Permission is a user's on one virtual host. An empty pattern allows nothing, and none is an error.
type Permission struct {
	Grantee
	Configure *string `json:"configure"`
	Write     *string `json:"write"`
	Read      *string `json:"read"`
}

// Command implements Grant.
func (p *Permission) Command() (fsm.Command, error) {
	if p.Configure == nil || p.Write == nil || p.Read == nil {
		return nil, fsm.Refuse(fsm.Invalid, `permissions need configure, write and read; give ".*" for every name, or "" for none`)
	}
	return &fsm.Grant{User: p.User, Permissions: fsm.Permissions{VHost: p.VHost, Configure: *p.Configure, Write: *p.Write, Read: *p.Read}}, nil
}

// DescribePermissions returns a user's.
func DescribePermissions(info fsm.UserInfo) (list []Grant) {
	for _, p := range info.Permissions {
		list = append(list, &Permission{Grantee{info.Name, p.VHost}, &p.Configure, &p.Write, &p.Read})
	}
	return list
}

// A TopicPermission is a user's on one topic exchange.
type TopicPermission struct {
	Grantee
	Exchange string  `json:"exchange"`
	Write    *string `json:"write"`
	Read     *string `json:"read"`
}

// Command implements Grant.
func (p *TopicPermission) Command() (fsm.Command, error) {
	if p.Write == nil || p.Read == nil {
		return nil, fsm.Refuse(fsm.Invalid, `topic permissions need exchange, write and read; give ".*" for every key, or "" for none`)
	}
	return &fsm.GrantTopic{User: p.User, TopicPermissions: fsm.TopicPermissions{VHost: p.VHost, Exchange: p.Exchange, Write: *p.Write, Read: *p.Read}}, nil
}

// DescribeTopicPermissions returns a user's.
func DescribeTopicPermissions(info fsm.UserInfo) (list []Grant) {
	for _, p := range info.TopicPermissions {
		list = append(list, &TopicPermission{Grantee{info.Name, p.VHost}, p.Exchange, &p.Write, &p.Read})
	}
	return list
}
