package fsm

import "fmt"

// A Change is an administrative command as the log of its node tells it. It never has a secret or a hash.
type Change struct {
	What    string
	Details []Detail
}

// A Detail is one thing that a Change concerns.
type Detail struct{ Name, Text string }

// audited commands are logged, unless they are refused or their Result is Routine. To opt in, add a method below.
type audited interface{ audit(Caller) Change }

// ChangeOf describes a command, if it is one to log. The description shares no memory with it.
func ChangeOf(caller Caller, cmd Command) (change Change, logged bool) {
	if cmd, is := cmd.(audited); is && caller.User != "" {
		return cmd.audit(caller), true
	}
	return change, false
}

// Changed makes a Change from names and values that alternate, as log/slog takes them.
func Changed(what string, details ...any) Change {
	change := Change{What: what}
	for i := 1; i < len(details); i += 2 {
		change.Details = append(change.Details, Detail{fmt.Sprint(details[i-1]), fmt.Sprint(details[i])})
	}
	return change
}

// isTemporary finds the queues that applications make and drop as they go.
func (q *queue) isTemporary() bool {
	return q.Exclusive || q.AutoDelete || q.dialect.Transient || !q.declared.get(Expires).Off
}

func (hash PasswordHash) audit() string {
	switch hash {
	case "":
		return "unchanged"
	case NoPassword:
		return "none"
	}
	return "set"
}

func (s Settings) audit() (given []string) {
	for _, setting := range s.inOrder() {
		given = append(given, setting.String()+"="+settingInfos[setting].format(s[setting]))
	}
	return given
}

func (cmd *CreateUser) audit(Caller) Change {
	return Changed("created a user", "user", cmd.Name, "tags", cmd.Tags, "password", cmd.Hash.audit())
}

func (cmd *PutUser) audit(Caller) Change {
	return Changed("set a user", "user", cmd.Name, "tags", cmd.Tags, "password", cmd.Hash.audit())
}

func (cmd *UpdateUser) audit(Caller) Change {
	if cmd.SetTags {
		return Changed("changed a user", "user", cmd.Name, "tags", cmd.Tags, "password", cmd.Hash.audit())
	}
	return Changed("changed a user", "user", cmd.Name, "password", cmd.Hash.audit())
}

func (cmd *DeleteUser) audit(Caller) Change { return Changed("deleted a user", "user", cmd.Name) }

func (cmd *CreateAccessKey) audit(Caller) Change {
	return Changed("created an access key", "key", cmd.ID, "user", cmd.User)
}

func (cmd *DeleteAccessKey) audit(Caller) Change {
	return Changed("deleted an access key", "key", cmd.ID)
}

func (cmd *Grant) audit(Caller) Change {
	return Changed("granted permissions", "user", cmd.User, "vhost", cmd.VHost, "configure", cmd.Configure, "write", cmd.Write, "read", cmd.Read)
}

func (cmd *Revoke) audit(Caller) Change {
	return Changed("revoked permissions", "user", cmd.User, "vhost", cmd.VHost)
}

func (cmd *GrantTopic) audit(Caller) Change {
	return Changed("granted topic permissions", "user", cmd.User, "vhost", cmd.VHost, "exchange", cmd.Exchange, "write", cmd.Write, "read", cmd.Read)
}

func (cmd *ClearTopic) audit(Caller) Change {
	return Changed("cleared topic permissions", "user", cmd.User, "vhost", cmd.VHost, "exchange", cmd.Exchange)
}

func (cmd *SetLimit) audit(Caller) Change {
	if cmd.User != "" {
		return Changed("set a limit", "user", cmd.User, "limit", cmd.Limit, "value", cmd.Value)
	}
	return Changed("set a limit", "vhost", cmd.VHost, "limit", cmd.Limit, "value", cmd.Value)
}

func (cmd *SetQuota) audit(Caller) Change {
	return Changed("set a quota", "vhost", cmd.VHost, "bytes", cmd.Bytes)
}

func (cmd *CreateVHost) audit(Caller) Change {
	return Changed("created a virtual host", "vhost", cmd.Name)
}

func (cmd *PutVHost) audit(Caller) Change {
	return Changed("set a virtual host", "vhost", cmd.Name, "tags", cmd.Tags, "default_queue_type", cmd.DefaultQueueType)
}

func (cmd *DeleteVHost) audit(Caller) Change {
	return Changed("deleted a virtual host", "vhost", cmd.Name)
}

func (cmd *SetPolicy) audit(by Caller) Change {
	return Changed("set a policy", "vhost", by.VHost, "policy", cmd.Name, "pattern", cmd.Pattern, "operator", cmd.Operator,
		"priority", cmd.Priority, "settings", cmd.Settings.audit())
}

func (cmd *DeletePolicy) audit(by Caller) Change {
	return Changed("deleted a policy", "vhost", by.VHost, "policy", cmd.Name, "operator", cmd.Operator)
}

func (cmd *UpdateQueue) audit(by Caller) Change {
	return Changed("changed the settings of a queue or stream", "vhost", by.VHost, "queue", cmd.Name,
		"settings", cmd.Set.audit(), "restored", cmd.Restore)
}

func (cmd *PauseQueue) audit(by Caller) Change {
	return Changed("paused or resumed a queue", "vhost", by.VHost, "queue", cmd.Name, "paused", cmd.Paused)
}

func (cmd *PurgeQueue) audit(by Caller) Change {
	return Changed("purged a queue", "vhost", by.VHost, "queue", cmd.Name)
}

func (cmd *DeleteQueue) audit(by Caller) Change {
	return Changed("deleted a queue or stream", "vhost", by.VHost, "queue", cmd.Name)
}

func (cmd *DeleteExchange) audit(by Caller) Change {
	return Changed("deleted an exchange", "vhost", by.VHost, "exchange", cmd.Name)
}

func (cmd *CloseConnections) audit(Caller) Change {
	return Changed("closed connections", "connection", cmd.Name, "user", cmd.User, "reason", cmd.Reason)
}

func (*DiscardParked) audit(by Caller) Change {
	return Changed("discarded parked messages", "vhost", by.VHost)
}

func (*RetryParked) audit(by Caller) Change {
	return Changed("retried parked messages", "vhost", by.VHost)
}

func (cmd *RewindGroup) audit(by Caller) Change {
	return Changed("moved the offsets of a group", "vhost", by.VHost, "stream", cmd.Stream, "group", cmd.Group)
}

func (cmd *DeleteGroup) audit(by Caller) Change {
	return Changed("deleted a group", "vhost", by.VHost, "stream", cmd.Stream, "group", cmd.Group)
}

func (cmd *SetClusterName) audit(Caller) Change {
	return Changed("named the cluster", "name", cmd.Name)
}

func (cmd *Import) audit(Caller) Change {
	return Changed("imported definitions", "definitions", len(cmd.Steps))
}

func (cmd *MoveIn) audit(by Caller) Change {
	return Changed("began to move messages in", "vhost", by.VHost, "queue", cmd.Queue)
}
