//go:build interop && linux

package deploy_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/testcerts"
)

const apiURL = "https://127.0.0.1:6443"

// An apiServer is Kubernetes' own, with no controllers or kubelets. It validates and stores what Helm sends.
type apiServer struct {
	t      *testing.T
	client *http.Client
	token  string
}

// startAPIServer also points helm at it.
func startAPIServer(t *testing.T) apiServer {
	authority, folder := testcerts.NewAuthority(t), scratchFolder(t)
	own := authority.Issue("kubernetes", "127.0.0.1")
	a := apiServer{t, &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Trust()}}, rand.Text()}
	startDaemon(t, "etcd", exec.Command("etcd", "--data-dir", filepath.Join(folder, "etcd")))
	startDaemon(t, "kube-apiserver", exec.Command("kube-apiserver",
		"--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address="+gateway, "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+own.CertFile, "--tls-private-key-file="+own.KeyFile,
		"--token-auth-file="+write(t, filepath.Join(folder, "tokens"), a.token+",test,test,system:masters\n"),
		"--service-account-key-file="+own.CertFile, "--service-account-signing-key-file="+own.KeyFile, "--service-account-issuer="+apiURL,
		"--disable-admission-plugins=ServiceAccount"))
	t.Setenv("HELM_KUBEAPISERVER", apiURL)
	t.Setenv("HELM_KUBETOKEN", a.token)
	t.Setenv("HELM_KUBECAFILE", authority.CertFile)
	proctest.Await(t, "the API server is ready", func() bool {
		_, err := a.try(http.MethodGet, "/readyz", "")
		return err == nil
	})
	return a
}

func (a apiServer) try(method, path, body string) ([]byte, error) {
	request := must.Get(http.NewRequest(method, apiURL+path, bytes.NewBufferString(body)))(a.t)
	request.Header.Set("Authorization", "Bearer "+a.token)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, path, answer)
	}
	return answer, err
}

func (a apiServer) send(method, path, body string) {
	a.t.Helper()
	must.Get(a.try(method, path, body))(a.t)
}

func fetch[T any](a apiServer, path string) (object T) {
	a.t.Helper()
	must.Succeed(a.t, json.Unmarshal(must.Get(a.try(http.MethodGet, path, ""))(a.t), &object))
	return object
}

func toJSON[T any](t *testing.T, value T) string { return string(must.Get(json.Marshal(value))(t)) }
