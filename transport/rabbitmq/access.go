package rabbitmq

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// Tags arrive as a list or as text with commas, and go out as a list.
type Tags []string

// UnmarshalJSON leaves t nil only for null.
func (t *Tags) UnmarshalJSON(data []byte) error {
	var list []string
	var text string
	if json.Unmarshal(data, &list) != nil {
		if json.Unmarshal(data, &text) != nil {
			return fsm.Refuse(fsm.Invalid, "%.64q is not a list of tags; give an array of strings, or one string with commas", data)
		}
		list = strings.Split(text, ",")
	}
	if list != nil {
		*t = Tags{}
	}
	for _, tag := range list {
		if tag = strings.TrimSpace(tag); tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}

// A User has a password, a hash of one, or neither.
type User struct {
	Name             string     `json:"name"`
	Password         string     `json:"password,omitempty"`
	PasswordHash     string     `json:"password_hash"`
	HashingAlgorithm string     `json:"hashing_algorithm"`
	Tags             Tags       `json:"tags"`
	Limits           fsm.Limits `json:"limits"`
}

// Command returns the command that creates or replaces the user, but for their limits. Only for a Password does it call hash.
func (u User) Command(ctx context.Context, hash func(context.Context, string) (fsm.PasswordHash, error)) (cmd *fsm.PutUser, err error) {
	cmd = &fsm.PutUser{Name: u.Name}
	for _, tag := range u.Tags {
		cmd.Tags = append(cmd.Tags, fsm.UserTag(tag))
	}
	switch {
	case u.Password != "" && u.PasswordHash != "":
		err = fsm.Refuse(fsm.Invalid, "user %.300q has both a password and a password_hash; give one", u.Name)
	case u.Password != "":
		cmd.Hash, err = hash(ctx, u.Password)
	default:
		cmd.Hash, err = node.ImportHash(u.HashingAlgorithm, u.PasswordHash)
	}
	return cmd, err
}

// DescribeUser is the reverse of Command.
func DescribeUser(info fsm.UserInfo) User {
	u := User{Name: info.Name, Tags: Tags{}, Limits: info.Limits}
	for _, tag := range info.Tags {
		u.Tags = append(u.Tags, string(tag))
	}
	if u.HashingAlgorithm, u.PasswordHash = node.ExportHash(info.Hash); u.Limits == nil {
		u.Limits = fsm.Limits{}
	}
	return u
}

// VHostMetadata is what an administrator says of a virtual host.
type VHostMetadata struct {
	Description      string `json:"description"`
	Tags             Tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type"`
}

// A VHost has its metadata twice, since RabbitMQ's versions and tools differ on where it goes.
type VHost struct {
	Name string `json:"name"`
	VHostMetadata
	Metadata VHostMetadata `json:"metadata"`
}

// Command returns the command that creates the virtual host, or replaces its metadata.
func (v VHost) Command() *fsm.PutVHost {
	cmd := &fsm.PutVHost{Name: v.Name, VHostMetadata: fsm.VHostMetadata{
		Description: cmp.Or(v.Description, v.Metadata.Description), Tags: v.Tags, DefaultQueueType: cmp.Or(v.DefaultQueueType, v.Metadata.DefaultQueueType),
	}}
	if len(cmd.Tags) == 0 {
		cmd.Tags = v.Metadata.Tags
	}
	if cmd.DefaultQueueType == "undefined" { // As 3.13 writes none.
		cmd.DefaultQueueType = ""
	}
	return cmd
}

// DescribeVHost is the reverse of Command.
func DescribeVHost(info fsm.VHostInfo) VHost {
	metadata := VHostMetadata{info.Description, append(Tags{}, info.Tags...), cmp.Or(info.DefaultQueueType, "classic")}
	return VHost{info.Name, metadata, metadata}
}
