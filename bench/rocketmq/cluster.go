package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/lab"
)

// version is that of RocketMQ's servers, and of the client for both brokers.
const version = "5.5.1"

//go:embed java
var sources embed.FS

// A jvm runs RocketMQ's classes in a lab.
type jvm struct {
	*lab.Lab
	classpath string
}

// install fetches RocketMQ from Maven, unless Maven's cache has it.
func install(ctx context.Context, l *lab.Lab) (jvm, error) {
	if err := os.CopyFS(l.Path(""), sources); err != nil {
		return jvm{}, err
	}
	err := lab.RunTool(ctx, "mvn", "--batch-mode", "--quiet", "--file", l.Path("java"), "-Drocketmq.version="+version,
		"-Dmdep.outputFile="+l.Path("classpath"), "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath")
	if err != nil {
		return jvm{}, fmt.Errorf("fetch RocketMQ, which needs a JDK and mvn on the PATH: %w", err)
	}
	classpath, err := os.ReadFile(l.Path("classpath"))
	return jvm{l, string(classpath)}, err
}

// options gives a process its own home folder, and a heap that it never has to grow.
func (j jvm) options(name, heap string) []string {
	return []string{
		"-Xms" + heap, "-Xmx" + heap, "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC", "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
		"-Duser.home=" + j.Path(name), "-Drocketmq.home.dir=" + j.Path(name), "-classpath", j.classpath,
	}
}

// brokerSettings turn on DLedger, and make the changes that bench/README.md explains.
var brokerSettings = []string{
	"brokerName=dledger", "brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1", "enableDLegerCommitLog=true", "dLegerGroup=dledger",
	"enableBatchPush=true", "brokerFastFailureEnable=false", "timerWheelEnable=false", "messageIndexEnable=false",
	"enableScheduleAsyncDeliver=true",
}

// startCluster starts a name server and three brokers in one DLedger group, and returns the name server's address.
func (j jvm) startCluster(ctx context.Context, extra []string) (string, error) {
	ports, err := lab.FreePorts(2*lab.Nodes + 1)
	if err != nil {
		return "", err
	}
	clients, peers, nameServer := ports, ports[lab.Nodes:], ports[2*lab.Nodes]
	var members []string
	for i := range lab.Nodes {
		members = append(members, fmt.Sprintf("n%d-127.0.0.1:%s", i, peers[i]))
	}
	p, err := j.startServer("namesrv", "256m", "namesrv.NamesrvStartup", nameServer, nil)
	if err != nil {
		return "", err
	}
	processes := []*lab.Process{p}
	for i := range lab.Nodes {
		p, err := j.startServer(fmt.Sprint("broker", i), "1g", "broker.BrokerStartup", clients[i], slices.Concat(brokerSettings, []string{
			"namesrvAddr=127.0.0.1:" + nameServer, "dLegerPeers=" + strings.Join(members, ";"), fmt.Sprint("dLegerSelfId=n", i),
		}, extra))
		if err != nil {
			return "", err
		}
		processes = append(processes, p)
	}
	return "127.0.0.1:" + nameServer, lab.AwaitLog(ctx, processes, "boot success")
}

func (j jvm) startServer(name, heap, class, port string, settings []string) (*lab.Process, error) {
	file := j.Path(name + ".conf")
	if err := os.WriteFile(file, []byte("bindAddress=127.0.0.1\nlistenPort="+port+"\n"+strings.Join(settings, "\n")), 0o600); err != nil {
		return nil, err
	}
	return j.Start(name, []string{"LANG=C.UTF-8"}, "java", append(j.options(name, heap), "org.apache.rocketmq."+class, "-c", file)...)
}
