package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/client"
)

const (
	leaderLimit = 700 * time.Millisecond // A status waits 500 ms for a node that is frozen or cut off.
	probeQueue  = "probe"
)

var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (c *Cluster) get(ctx context.Context, n Node, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://guest:guest@"+c.plan.HTTPAddress(int(n))+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(strings.TrimSpace(string(body)))
	}
	return body, err
}

// Leader returns a member that says that it leads, or failing that, the last that did.
func (c *Cluster) Leader(ctx context.Context) Node {
	ctx, found := context.WithTimeout(ctx, leaderLimit)
	defer found()
	var asking sync.WaitGroup
	for _, n := range c.Members() {
		asking.Go(func() {
			var seen struct{ Leader string }
			if body, _ := c.get(ctx, n, "/api/cluster"); json.Unmarshal(body, &seen) == nil && seen.Leader == c.Name(n) {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.leader = n
				found()
			}
		})
	}
	asking.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[max(0, slices.Index(c.members, c.leader))]
}

// Ready returns nil if a node's probe says that it is a caught-up voter.
func (c *Cluster) Ready(ctx context.Context, n Node) error {
	if _, err := c.get(ctx, n, "/readyz"); err != nil {
		return fmt.Errorf("node %s is not ready: %w", c.Name(n), err)
	}
	return nil
}

// Dial connects the Go client to any member.
func (c *Cluster) Dial(ctx context.Context) (conn *client.Conn, err error) {
	var hosts []string
	for _, e := range c.Endpoints() {
		hosts = append(hosts, e.GRPC)
	}
	err = Poll(ctx, func() (err error) {
		conn, err = client.Dial(ctx, "ferry://"+strings.Join(hosts, ","))
		return err
	})
	return conn, err
}

// AwaitService returns once every member is ready, and has confirmed a message to a new client. It gives up if one crashes.
func (c *Cluster) AwaitService(ctx context.Context) error {
	members := c.Members()
	failures := make([]error, len(members))
	var probing sync.WaitGroup
	for i, n := range members {
		probing.Go(func() {
			failures[i] = Poll(ctx, func() error {
				if len(c.Crashes()) > 0 {
					return nil
				}
				return c.probe(ctx, n)
			})
		})
	}
	if probing.Wait(); len(c.Crashes()) > 0 {
		return errors.New("a node has crashed")
	}
	return errors.Join(failures...)
}

func (c *Cluster) probe(ctx context.Context, n Node) error {
	if err := c.Ready(ctx, n); err != nil {
		return err
	}
	conn, err := client.Dial(ctx, c.plan.NodeURL(int(n)))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // The publish says how it went.
	queue, err := conn.DeclareQueue(ctx, probeQueue, client.MaxLength(1))
	if err == nil {
		err = queue.Publish(ctx, []byte("probe"))
	}
	if err != nil {
		return fmt.Errorf("node %s confirms nothing: %w", c.Name(n), err)
	}
	return c.Ready(ctx, n) // The client may have moved to another.
}
