package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// An AccessKey is what a RocketMQ client signs its requests with. It has its user's permissions, and is deleted with them.
type AccessKey struct {
	ID   string `json:"id"`
	User string `json:"user"`
}

// CreateAccessKey creates a key. No call returns its secret, and [crypto/rand.Text] makes a good one.
// An id that is taken, with another user or secret, is [ErrConflict].
func (a Admin) CreateAccessKey(ctx context.Context, key AccessKey, secret string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).CreateAccessKey,
		&api.CreateAccessKeyRequest{Key: &api.AccessKey{Id: key.ID, User: key.User}, Secret: secret})
	return err
}

// DeleteAccessKey deletes a key, for open connections too. A missing one is [ErrNotFound].
func (a Admin) DeleteAccessKey(ctx context.Context, id string) error {
	_, err := call(ctx, a.conn, unrepeatable, (*link).DeleteAccessKey, &api.DeleteAccessKeyRequest{Id: id})
	return err
}

// AccessKeys lists the keys by id.
func (a Admin) AccessKeys(ctx context.Context) ([]AccessKey, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListAccessKeys, &api.ListAccessKeysRequest{})
	return lists.Map(response.GetKeys(), func(key *api.AccessKey) AccessKey { return AccessKey{key.GetId(), key.GetUser()} }), err
}
