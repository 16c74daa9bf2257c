package harness

import (
	"fmt"
	"net"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"capstan.dev/capstan/e2e/internal/image"
	"capstan.dev/capstan/internal/cluster/operatorconfig"
)

// Images names the images of an Env with RealPods.
type Images struct {
	// Repository is where they are. The cluster can pull from it.
	Repository string
	// Operator holds capstan, and Sample holds e2e/cmd/sample.
	Operator, Sample string
}

// prepareForPods pushes the images, and moves Env.Registry into the cluster, where the operator's pod can reach it.
func (e *Env) prepareForPods() {
	GinkgoHelper()
	e.Images.Repository = e.Registry.Host + "/images"
	if e.options.attached() {
		e.borrowCluster()
		e.Images.Repository = os.Getenv(registryVariable)
	}
	e.Images.Operator, e.Images.Sample = e.pushOperator(), e.pushImage("sample")
	e.Registry = e.newRegistryInCluster()
}

// pushOperator has capstan push its own image, as a user would.
func (e *Env) pushOperator() string {
	GinkgoHelper()
	linux := filepath.Join(os.Getenv(programsVariable), "capstan")
	// Not e.Capstan, which has no way out, and none of the user's logins.
	push := exec.Command(Binary(), "image", "push", e.Images.Repository+"/capstan", "--binary", linux)
	return strings.TrimSpace(Exec(push).OK())
}

// pushImage returns the name of an image that holds one of the programs.
func (e *Env) pushImage(program string) string {
	GinkgoHelper()
	built, err := image.Of(filepath.Join(os.Getenv(programsVariable), program))
	must(err)
	digest, err := built.Digest()
	must(err)
	// A node keeps an image by its tag, so each build has its own.
	tag, err := name.NewTag(e.Images.Repository + "/" + program + ":" + digest.Hex[:12])
	must(err)
	must(remote.Write(tag, built, remote.WithContext(e.Ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	return tag.String()
}

// newRegistryInCluster runs a registry as a pod. Only Push and PushArchive apply to it.
func (e *Env) newRegistryInCluster() *Registry {
	GinkgoHelper()
	namespace := e.NewNamespace()
	e.Apply(fmt.Sprintf(`
		apiVersion: v1
		kind: Pod
		metadata: {name: charts, namespace: %[1]s, labels: {app: charts}}
		spec:
		  containers: [{name: registry, image: %[2]q, args: [registry], resources: {requests: {cpu: 10m}}}]
		---
		apiVersion: v1
		kind: Service
		metadata: {name: charts, namespace: %[1]s}
		spec:
		  selector: {app: charts}
		  ports: [{port: 8080}]
	`, namespace, e.Images.Sample))
	const service = "services/charts:8080"
	Eventually(func() error {
		_, err := e.Fetch(namespace, service, "/v2/")
		return err
	}).Should(Succeed(), e.podDiagnosis)

	target := e.core.RESTClient().Post().AbsPath(proxyPath(namespace, service)).URL()
	transport, err := rest.TransportFor(e.Sandbox.Config)
	must(err)
	return &Registry{
		Host: "charts." + namespace + ".svc:8080", env: e,
		oci: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport},
	}
}

// packagedChart takes the name of a file in a mirror apart.
var packagedChart = regexp.MustCompile(`^(.+?)-(v?\d+\.\d+\.\d+.*)\.tgz$`)

// ServeMirror copies a folder of packaged charts to the registry in the cluster, and makes that the mirror of the
// operator's pod. Call it from Options.Setup. Charts that specs push go there too, and so need names of their own.
func (e *Env) ServeMirror(folder string) {
	GinkgoHelper()
	files, err := os.ReadDir(folder)
	must(err)
	e.Registry.mirror = "mirror"
	for _, file := range files {
		if chart := packagedChart.FindStringSubmatch(file.Name()); chart != nil {
			archive, err := os.ReadFile(filepath.Join(folder, file.Name()))
			must(err)
			e.Registry.PushArchive(chart[1], chart[2], archive)
		}
	}
	// A mirror may go without TLS only at a private address.
	service := Get[corev1.Service](e, strings.Split(e.Registry.Host, ".")[1]+"/charts")
	e.options.Operator.Mirror = "oci://" + net.JoinHostPort(service.Spec.ClusterIP, "8080") + "/" + e.Registry.mirror
	e.Operator.Options = e.options.Operator
}

// deployOperator applies the Deployment that ships, under the restricted Pod Security level, and waits for its pod.
func (e *Env) deployOperator() {
	GinkgoHelper()
	set, err := operatorconfig.New(operatorconfig.Options{Image: e.Images.Operator, Mirror: e.Operator.Options.Mirror})
	must(err)
	e.Patch(set.Namespace, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	e.ApplyObjects(set.Deployment)
	e.AwaitOperatorPods(1)
}
