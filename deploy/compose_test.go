//go:build interop && linux

package deploy_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// A composeService is as `docker compose config` gives it.
type composeService struct {
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Grace       string `json:"stop_grace_period"`
	Secrets     []struct{ Source, Target string }
	Configs     []struct{ Source, Target string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
		Target    int
	}
}

type composeProject struct {
	Services map[string]composeService
	Secrets  map[string]struct{ Environment string }
	Configs  map[string]struct{ Content string }
}

func (p composeProject) start(t *testing.T, n *network, name string, i image) *container {
	service, volumes := p.Services[name], mounts{}
	for _, volume := range service.Volumes {
		if volumes[volume.Target] = volume.Source; volume.Type == "volume" {
			volumes[volume.Target] = i.newVolume(t)
		}
	}
	for _, secret := range service.Secrets {
		volumes[secret.Target] = write(t, filepath.Join(scratchFolder(t), "secret"), os.Getenv(p.Secrets[secret.Source].Environment))
	}
	for _, config := range service.Configs {
		volumes[cmp.Or(config.Target, "/"+config.Source)] = write(t, filepath.Join(scratchFolder(t), "config"), p.Configs[config.Source].Content)
	}
	if service.Command != nil {
		i.command = append([]string{i.command[0]}, service.Command...) // After the entry point.
	}
	if service.Healthcheck.Test != nil {
		i.healthcheck = service.Healthcheck.Test[1:]
	}
	if i.volume == prometheusVolume {
		volumes["/usr"], volumes["/bin/prometheus"] = "/usr", must.Get(exec.LookPath("prometheus"))(t)
	}
	c := newContainer(t, i, n.addHost(t), volumes)
	for variable, value := range service.Environment {
		c.env = append(c.env, variable+"="+value)
	}
	for _, port := range service.Ports {
		c.publish(t, port.HostIP+":"+port.Published, fmt.Sprint(port.Target))
	}
	n.name(name, c.address)
	c.start(t)
	return c
}

const prometheusVolume = "/prometheus"

// prometheusImage stands in for prom/prometheus, with this machine's program and libraries.
func prometheusImage(t *testing.T) image {
	i := image{root: scratchFolder(t), user: "65534:65534", volume: prometheusVolume, command: []string{"/bin/prometheus"}, env: []string{"PATH=/bin"}}
	run(t, "install", "--directory", "--owner=65534", i.root+i.volume)
	run(t, "ln", "--symbolic", "usr/lib", "usr/lib64", i.root)
	return i
}

func TestCompose(t *testing.T) {
	isolated(t, func(t *testing.T, n *network) {
		config := strings.Fields("docker-compose --env-file /dev/null --file compose/compose.yaml --profile monitoring config --format json")
		refused(t, "in .env beside compose.yaml", config...)
		password := rand.Text()
		t.Setenv("FERRY_ADMIN_PASSWORD", password)
		t.Setenv("FERRY_CLUSTER_SECRET", rand.Text())
		t.Setenv("FERRY_MONITORING_PASSWORD", rand.Text())
		var project composeProject
		must.Succeed(t, json.Unmarshal([]byte(run(t, config...)), &project))
		for _, volume := range project.Services["grafana"].Volumes {
			if volume.Type == "bind" {
				must.Get(os.Stat(volume.Source))(t)
			}
		}

		var nodes []*container
		var entrances []entrance
		for i, name := range []string{"n1", "n2", "n3"} {
			nodes, entrances = append(nodes, project.start(t, n, name, ferryImage(t))), append(entrances, entrance{"127.0.0.1", 10 * i, password})
		}
		for _, node := range nodes {
			node.awaitHealthy(t)
		}
		for range 2 {
			must.Succeed(t, project.start(t, n, "monitoring-user", ferryImage(t)).Wait())
		}
		project.start(t, n, "prometheus", prometheusImage(t))
		nodes[0].says(t, "n3", "ferry", "cluster", "status")
		for _, e := range entrances {
			e.servesEveryProtocol(t)
		}
		entrances[0].needsAnAccessKey(t)
		provokeEverySeries(t, entrances[0].url("ferry", 7672))

		grace := must.Get(time.ParseDuration(project.Services["n1"].Grace))(t)
		losesNothing(t, entrances, func(i int) {
			nodes[i].stop(t, grace)
			nodes[i].start(t)
			nodes[i].awaitHealthy(t)
		})
		everyPanelHasData(t, "http://127.0.0.1:9090")
	})
}

func everyPanelHasData(t *testing.T, prometheus string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must.Succeed(t, json.Unmarshal([]byte(read(t, "monitoring/dashboard.json")), &dashboard))
	queries := []string{`sum(up{job="ferry"}) == 3`}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$job", "ferry", "$vhost", ".*", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	for _, query := range queries {
		proctest.Await(t, "there is data for "+query, func() bool {
			_, body := get(t, http.DefaultClient, prometheus+"/api/v1/query?query="+url.QueryEscape(query))
			return strings.Contains(body, `"value":[`)
		})
	}
	if _, rules := get(t, http.DefaultClient, prometheus+"/api/v1/rules"); !strings.Contains(rules, "FerryNoLeader") || strings.Contains(rules, `"health":"err"`) {
		t.Errorf("the rules are %s", rules)
	}
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "rules", "--lint-fatal", "monitoring/alerts.yml")
	run(t, "promtool", "test", "rules", "monitoring/alerts_test.yml")
}
