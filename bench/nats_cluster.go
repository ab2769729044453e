package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/ferrymq/ferry/internal/lab"
)

const natsVersion = "2.15.3"

// The values of NATS's sync_interval.
const natsSyncsAlways, natsSyncsByDefault = "always", "2m"

type natsServers struct {
	natsCluster
	processes []*lab.Process
}

// startNATS starts a JetStream cluster, which it first builds in the cache if need be.
func startNATS(ctx context.Context, l *lab.Lab, cache, sync string) (servers natsServers, _ error) {
	home := filepath.Join(cache, "nats-v"+natsVersion)
	program := filepath.Join(home, "nats-server")
	if _, err := os.Stat(program); err != nil {
		if err := lab.RunTool(ctx, "env", "GOBIN="+home, "go", "install", "github.com/nats-io/nats-server/v2@v"+natsVersion); err != nil {
			return servers, fmt.Errorf("build NATS: %w", err)
		}
	}
	nodes := l.Nodes
	ports, err := lab.FreePorts(2 * nodes)
	if err != nil {
		return servers, err
	}
	var tls string
	if servers.options = []nats.Option{nats.DontRandomize()}; l.PEMFile != "" {
		tls = fmt.Sprintf("tls { cert_file: %q, key_file: %[1]q }\n", l.PEMFile)
		servers.options = append(servers.options, nats.RootCAs(l.PEMFile))
	}
	routes := "nats://127.0.0.1:" + strings.Join(ports[nodes:], ", nats://127.0.0.1:")
	for i := range nodes {
		name := fmt.Sprint("nats-", sync, "-", i+1)
		config := fmt.Sprintf("server_name: %s\nlisten: 127.0.0.1:%s\njetstream { store_dir: %q, sync_interval: %q }\n", name, ports[i], l.Path(name), sync)
		if nodes > 1 {
			config += fmt.Sprintf("cluster { name: bench, listen: 127.0.0.1:%s, routes: [%s] }\n", ports[nodes+i], routes)
		}
		if err := os.WriteFile(l.Path(name+".conf"), []byte(config+tls), 0o600); err != nil {
			return servers, err
		}
		p, err := l.Start(name, nil, program, "-c", l.Path(name+".conf"))
		if err != nil {
			return servers, err
		}
		servers.processes, servers.urls = append(servers.processes, p), append(servers.urls, "nats://127.0.0.1:"+ports[i])
	}
	if nodes == 1 {
		return servers, lab.AwaitLog(ctx, servers.processes, "Server is ready")
	}
	return servers, lab.AwaitLog(ctx, servers.processes, "metadata leader")
}
