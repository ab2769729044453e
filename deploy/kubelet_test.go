//go:build interop && linux

package deploy_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

const (
	namespace = "brokers"
	core      = "/api/v1/namespaces/" + namespace
	domain    = "." + namespace + ".svc.cluster.local"
)

type metadata struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

type statefulSet struct {
	Spec struct {
		Replicas                         int
		ServiceName, PodManagementPolicy string
		VolumeClaimTemplates             []struct{ Metadata metadata }
		Template                         struct {
			Metadata metadata
			Spec     json.RawMessage
		}
	}
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	SecurityContext               struct{ RunAsUser, RunAsGroup, FSGroup int }
	Volumes                       []struct {
		Name   string
		Secret struct {
			SecretName  string
			DefaultMode os.FileMode
		}
	}
	Containers []struct {
		StartupProbe, LivenessProbe, ReadinessProbe probe
		VolumeMounts                                []struct{ Name, MountPath string }
		Ports                                       []struct {
			Name          string
			ContainerPort int
		}
		Env []struct {
			Name, Value string
			ValueFrom   struct{ FieldRef struct{ FieldPath string } }
		}
	}
}

type probe struct{ HTTPGet struct{ Path, Port string } }

type secret struct {
	Data map[string][]byte `json:"data"`
}

type service struct {
	Metadata metadata
	Spec     struct {
		Selector                 map[string]string
		PublishNotReadyAddresses bool
	}
}

// A kubelet runs the pods of one StatefulSet as the API server has it, and also plays its controller and the cluster's DNS.
type kubelet struct {
	apiServer
	network *network
	set     string
	pods    map[int]*pod
	claims  map[string]string
}

type pod struct {
	*container
	metadata
	spec  podSpec
	ready bool
}

func (k *kubelet) statefulSet() statefulSet {
	return fetch[statefulSet](k.apiServer, "/apis/apps/v1/namespaces/"+namespace+"/statefulsets/"+k.set)
}

// start gives the pod a new address each time.
func (k *kubelet) start(ordinal int) {
	t, set, h := k.t, k.statefulSet().Spec, k.network.addHost(k.t)
	p := &pod{metadata: metadata{fmt.Sprint(k.set, "-", ordinal), set.Template.Metadata.Labels}}
	must.Succeed(t, json.Unmarshal(set.Template.Spec, &p.spec))
	claim, security := set.VolumeClaimTemplates[0].Metadata.Name, p.spec.SecurityContext
	k.admit(p.metadata, set.Template.Spec, claim)

	if k.claims[p.Name] == "" {
		k.claims[p.Name] = newDisk(t, 0, security.FSGroup, 0o775|os.ModeSetgid)
	}
	sources, volumes := map[string]string{claim: k.claims[p.Name]}, mounts{}
	for _, volume := range p.spec.Volumes {
		sources[volume.Name] = scratchFolder(t)
		for key, value := range fetch[secret](k.apiServer, core+"/secrets/"+volume.Secret.SecretName).Data {
			path := filepath.Join(sources[volume.Name], key)
			must.Succeed(t, os.WriteFile(path, value, volume.Secret.DefaultMode))
			must.Succeed(t, os.Chown(path, 0, security.FSGroup))
		}
	}
	for _, mount := range p.spec.Containers[0].VolumeMounts {
		volumes[mount.MountPath] = sources[mount.Name]
	}
	p.container = newContainer(t, ferryImage(t), h, volumes, p.variables(h)...)
	p.user = fmt.Sprint(security.RunAsUser, ":", security.RunAsGroup)
	k.pods[ordinal] = p
	k.updateNames()
	p.start(t)
}

// admit creates the Pod, which the API server holds to the namespace's security standard.
func (k *kubelet) admit(m metadata, template json.RawMessage, claim string) {
	var spec map[string]json.RawMessage
	must.Succeed(k.t, json.Unmarshal(template, &spec))
	spec["volumes"] = fmt.Appendf(nil, `[{"name": %q, "persistentVolumeClaim": {"claimName": %[1]q}}, %s`, claim, spec["volumes"][1:])
	k.send(http.MethodPost, core+"/pods", fmt.Sprintf(`{"metadata": %s, "spec": %s}`, toJSON(k.t, m), toJSON(k.t, spec)))
}

// variables expands $(NAME) from those before it, as Kubernetes does.
func (p *pod) variables(h host) (env []string) {
	fields, known := map[string]string{"metadata.name": p.Name, "status.podIP": h.address}, map[string]string{}
	for _, variable := range p.spec.Containers[0].Env {
		value := regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(variable.Value, func(name string) string { return cmp.Or(known[name], name) })
		value = cmp.Or(fields[variable.ValueFrom.FieldRef.FieldPath], value)
		known["$("+variable.Name+")"], env = value, append(env, variable.Name+"="+value)
	}
	return env
}

func (k *kubelet) awaitReady(ordinal int) {
	p := k.pods[ordinal]
	c := p.spec.Containers[0]
	for _, probe := range []probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		url := "no such port"
		for _, port := range c.Ports {
			if port.Name == probe.HTTPGet.Port {
				url = fmt.Sprintf("http://%s:%d%s", p.address, port.ContainerPort, probe.HTTPGet.Path)
			}
		}
		proctest.Await(k.t, url+" answers", func() bool {
			status, _ := get(k.t, http.DefaultClient, url)
			return status == http.StatusOK
		})
	}
	k.setReady(p, "True")
}

func (k *kubelet) awaitExit(ordinal int) {
	_ = k.pods[ordinal].Wait() // With any status, the pod is not ready.
	k.setReady(k.pods[ordinal], "False")
}

func (k *kubelet) setReady(p *pod, status string) {
	p.ready = status == "True"
	k.send(http.MethodPatch, core+"/pods/"+p.Name+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "`+status+`"}]}}`)
	k.updateNames()
}

// delete leaves out the sleep before the stop, since these names change at once.
func (k *kubelet) delete(ordinal int) {
	p := k.pods[ordinal]
	k.setReady(p, "False")
	p.stop(k.t, time.Duration(p.spec.TerminationGracePeriodSeconds)*time.Second)
	p.unplug(k.t)
	k.send(http.MethodDelete, core+"/pods/"+p.Name, "")
}

// updateNames has a Service's name lead straight to its pods, in place of a virtual address.
func (k *kubelet) updateNames() {
	governing := k.statefulSet().Spec.ServiceName
	for _, s := range fetch[struct{ Items []service }](k.apiServer, core+"/services").Items {
		var all []string
		for _, p := range k.pods {
			var own []string
			if s.selects(p) && (p.ready || s.Spec.PublishNotReadyAddresses) {
				own = []string{p.address}
			}
			if all = slices.Concat(all, own); s.Metadata.Name == governing {
				k.network.name(p.Name+"."+governing+domain, own...)
			}
		}
		k.network.name(s.Metadata.Name+domain, all...)
	}
}

func (s service) selects(p *pod) bool {
	for label, value := range s.Spec.Selector {
		if p.Labels[label] != value {
			return false
		}
	}
	return true
}
