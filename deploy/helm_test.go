//go:build interop && linux

package deploy_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/testcerts"
)

// helm is a command line for the chart. Each value is as --set takes it.
func helm(command string, values ...string) []string {
	args := slices.Concat([]string{"helm"}, strings.Fields(command), []string{"helm/ferry", "--namespace", namespace})
	return append(args, "--set", strings.Join(append([]string{"image.repository=example.com/ferry", "image.tag=test"}, values...), ","))
}

func TestHelmRendersEveryValue(t *testing.T) {
	t.Parallel()
	run(t, helm("lint --strict")...)
	rendered := run(t, helm("template shop",
		"replicas=5", "auth.existingSecret=own", "tls.secretName=node", "tls.clientCASecretName=clients", "storage.className=fast",
		"antiAffinity=preferred", "env.FERRY_SEGMENT_BYTES=8388608", "env.FERRY_CLIENT_ADVERTISE=$(FERRY_NAME).example.com",
		"image.pullSecrets={registry}", "podMonitor.secretName=scraper", "podMonitor.labels.release=prometheus", "priorityClassName=high")...)
	for _, want := range []string{
		"name: shop-ferry\n", "replicas: 5", `secretName: "own"`, "FERRY_TLS_CLIENT_CA", `secretName: "clients"`, `storageClassName: "fast"`,
		`"8388608"`, `"$(FERRY_NAME).example.com"`, `name: "registry"`, "scheme: https", "release: prometheus", `priorityClassName: "high"`,
	} {
		if !strings.Contains(rendered, want) {
			t.Errorf("it lacks %s", want)
		}
	}
	for _, unwanted := range []string{"kind: Secret", "requiredDuringScheduling"} {
		if strings.Contains(rendered, unwanted) {
			t.Errorf("it has %s", unwanted)
		}
	}
	refused(t, "build deploy/Dockerfile", helm("template", "image.repository=")...)
	refused(t, "replicaCount", helm("template", "replicaCount=5")...)
	refused(t, "set tls.secretName too", helm("template", "tls.clientCASecretName=clients")...)
}

func TestHelm(t *testing.T) {
	isolated(t, func(t *testing.T, n *network) {
		k := &kubelet{apiServer: startAPIServer(t), network: n, set: "ferry", pods: map[int]*pod{}, claims: map[string]string{}}
		k.send(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "`+namespace+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
		run(t, helm("install ferry")...)
		generated, set := fetch[secret](k.apiServer, core+"/secrets/ferry"), k.statefulSet().Spec
		if set.PodManagementPolicy != "Parallel" {
			t.Fatal("the first pod would wait for ever for the others")
		}
		password := string(generated.Data["admin-password"])
		var entrances []entrance
		for i := range set.Replicas {
			k.start(i)
			entrances = append(entrances, entrance{host: fmt.Sprint("ferry-", i, ".ferry-nodes", domain), password: password})
		}
		for i := range entrances {
			k.awaitReady(i)
		}
		k.pods[0].says(t, "ferry-2", "ferry", "cluster", "status")
		for _, e := range entrances {
			e.servesEveryProtocol(t)
		}
		service := entrance{host: "ferry" + domain, password: password}
		service.needsAnAccessKey(t)

		t.Log("An upgrade moves the cluster to TLS, under load. One pod loses its volume meanwhile.")
		authority := testcerts.NewAuthority(t)
		own := authority.Issue("ferry", service.host)
		files := map[string][]byte{"tls.crt": own.CertPEM, "tls.key": own.KeyPEM}
		k.send(http.MethodPost, core+"/secrets", `{"metadata": {"name": "certificate"}, "data": `+toJSON(t, files)+`}`)
		run(t, helm("upgrade ferry", "tls.secretName=certificate", "env.FERRY_PLAINTEXT_FROM=0.0.0.0/0")...)
		losesNothing(t, []entrance{service, service, service}, func(i int) {
			ordinal := set.Replicas - 1 - i
			if k.delete(ordinal); ordinal == 1 {
				delete(k.claims, "ferry-1")
			}
			k.start(ordinal)
			k.awaitReady(ordinal)
		})
		must.Succeed(t, must.Get(client.Dial(t.Context(), service.url("ferrys", 7672), client.TLS(authority.Trust())))(t).Close())
		must.Succeed(t, must.Get(amqp.DialTLS(service.url("amqps", 5671), authority.Trust()))(t).Close())

		t.Log("A node is added, and cannot be scaled away until it has been removed.")
		run(t, helm("upgrade ferry", "replicas=4")...)
		k.start(3)
		k.awaitReady(3)
		refused(t, "ferry cluster remove ferry-3", helm("upgrade ferry", "replicas=3")...)
		k.pods[0].says(t, "", "ferry", "cluster", "remove", "ferry-3")
		k.awaitExit(3)
		run(t, helm("upgrade ferry", "replicas=3")...)

		run(t, "helm", "uninstall", "ferry", "--namespace", namespace)
		run(t, helm("install ferry")...)
		if kept := fetch[secret](k.apiServer, core+"/secrets/ferry"); !reflect.DeepEqual(kept, generated) {
			t.Error("the secrets have changed")
		}
	})
}
