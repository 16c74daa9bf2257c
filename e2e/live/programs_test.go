package live_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/image"
	"capstan.dev/capstan/e2e/internal/upstream"
)

const (
	imagesVariable = "CAPSTAN_TEST_IMAGES"
	mirrorVariable = "CAPSTAN_TEST_MIRROR"
)

// program is what it takes to run one upstream project: charts by their names in upstream.Charts, and the images
// that they and their operators name.
type program struct{ charts, images []string }

var (
	podinfo = program{[]string{"podinfo"}, []string{"ghcr.io/stefanprodan/podinfo:6.14.1"}}
	traefik = program{[]string{"gateway-crds-helm", "traefik"}, []string{"docker.io/library/traefik:v3.7.11"}}
	dex     = program{[]string{"dex"}, []string{"ghcr.io/dexidp/dex:v2.45.1"}}

	oauth2Proxy = program{nil, []string{"quay.io/oauth2-proxy/oauth2-proxy:v7.15.3"}}
	kubeRouter  = program{nil, []string{"docker.io/cloudnativelabs/kube-router:v2.11.1"}}
	certManager = program{[]string{"cert-manager"}, []string{
		"quay.io/jetstack/cert-manager-controller:v1.21.1",
		"quay.io/jetstack/cert-manager-webhook:v1.21.1",
		"quay.io/jetstack/cert-manager-cainjector:v1.21.1",
		"quay.io/jetstack/cert-manager-startupapicheck:v1.21.1",
	}}
	envoyGateway = program{[]string{"gateway-crds-helm", "gateway-helm"}, []string{
		"docker.io/envoyproxy/gateway:v1.9.0", "docker.io/envoyproxy/envoy:distroless-v1.39.0",
	}}
	prometheus = program{[]string{"kube-prometheus-stack"}, []string{
		"quay.io/prometheus-operator/prometheus-operator:v0.93.1",
		"quay.io/prometheus-operator/prometheus-config-reloader:v0.93.1",
		"quay.io/prometheus/prometheus:v3.14.0-distroless",
		"quay.io/prometheus/alertmanager:v0.34.0",
		"ghcr.io/jkroepke/kube-webhook-certgen:1.8.7",
	}}
	// scraper is the least of that stack, which declareMonitoring runs.
	scraper = program{prometheus.charts, []string{
		prometheus.images[0], prometheus.images[1], "quay.io/prometheus/prometheus:" + scraperVersion,
	}}
	victoriaMetrics = program{[]string{"victoria-metrics-operator", "victoria-metrics-k8s-stack"}, []string{
		"docker.io/victoriametrics/operator:v0.74.0",
		"docker.io/victoriametrics/operator:config-reloader-v0.74.0",
		"docker.io/victoriametrics/victoria-metrics:v1.150.0",
		"docker.io/victoriametrics/vmagent:v1.150.0",
		"docker.io/victoriametrics/vmalert:v1.150.0",
		"docker.io/victoriametrics/vmauth:v1.150.0",
		"docker.io/prom/alertmanager:v0.32.1",
	}}
	loki = program{[]string{"loki", "alloy"}, []string{
		"docker.io/grafana/loki:3.7.6", "docker.io/grafana/alloy:v1.18.1", prometheus.images[1],
	}}
	victoriaLogs = program{[]string{"victoria-logs-single", "victoria-logs-collector"}, []string{
		"docker.io/victoriametrics/victoria-logs:v1.52.0", "docker.io/victoriametrics/vlagent:v1.52.0",
	}}
	cloudNativePG = program{[]string{"cloudnative-pg"}, []string{
		"ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0", postgresImage,
	}}
	keycloak = program{[]string{"keycloakx", "keycloak-operator"}, []string{
		"quay.io/keycloak/keycloak:26.5.6",
		"docker.io/epamedp/keycloak-operator:1.35.0",
		"docker.io/library/python:3.13-alpine",
	}}
	kyverno = program{[]string{"kyverno"}, []string{
		"reg.kyverno.io/kyverno/kyverno:v1.19.0",
		"reg.kyverno.io/kyverno/kyvernopre:v1.19.0",
		"ghcr.io/kyverno/readiness-checker:v1.19.0",
	}}
	velero = program{[]string{"velero"}, []string{
		"docker.io/velero/velero:v1.18.1",
		"docker.io/velero/velero-plugin-for-aws:v1.14.2",
	}}
	linkerd = program{[]string{"linkerd-crds", "linkerd-control-plane"}, []string{
		"cr.l5d.io/linkerd/controller:edge-26.8.3", "cr.l5d.io/linkerd/proxy:edge-26.8.3",
	}}
	istioAmbient = program{[]string{"istio-base", "istio-cni", "istiod", "ztunnel"}, []string{
		"docker.io/istio/pilot:1.30.3", "docker.io/istio/install-cni:1.30.3", "docker.io/istio/ztunnel:1.30.3",
	}}
	minio = program{nil, []string{"quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z"}}

	programs = []program{
		podinfo, traefik, dex, oauth2Proxy, kubeRouter, certManager, prometheus, scraper, victoriaMetrics,
		cloudNativePG, kyverno, velero, minio, envoyGateway, keycloak, linkerd, istioAmbient, loki, victoriaLogs,
	}
)

const postgresImage = "ghcr.io/cloudnative-pg/postgresql:18.4-system-trixie"

// loaded has the archives that the node has been given.
var loaded = map[string]bool{}

// need gives the sandbox's node the images of these programs. It skips the container if one is missing, or a chart.
// Any other cluster pulls its own images.
func need(needed ...program) {
	GinkgoHelper()
	var archives, missing []string
	for _, p := range needed {
		for _, name := range p.charts {
			if os.Getenv(mirrorVariable) == "" {
				continue
			}
			if _, err := os.Stat(chart(name).In(harness.Mirror())); err != nil {
				missing = append(missing, "the chart "+chart(name).In(harness.Mirror()))
			}
		}
		for _, reference := range p.images {
			if !env.OnRealNode() {
				continue
			}
			folder := harness.Folder(imagesVariable, "")
			archive, err := image.Folder(folder).Find(reference)
			Expect(err).NotTo(HaveOccurred())
			if archives = append(archives, archive); archive == "" {
				missing = append(missing, fmt.Sprintf("the image %s in %s", reference, folder))
			}
		}
	}
	if len(missing) > 0 {
		Skip("THIS HAS NOT RUN, for want of " + strings.Join(missing, "; "))
	}
	for _, archive := range archives {
		if !loaded[archive] {
			Expect(env.Sandbox.LoadImages(env.Ctx, archive)).To(Succeed())
			loaded[archive] = true
		}
	}
}

func chart(name string) upstream.Chart {
	return upstream.Charts[slices.IndexFunc(upstream.Charts, func(c upstream.Chart) bool { return c.Name == name })]
}

// downloadImages stands in for a folder of images with one in the user's cache. What cannot be pulled is left out,
// and need then skips.
func downloadImages() error {
	folder, err := standIn(imagesVariable, "live-images")
	if folder == "" {
		return err
	}
	for _, p := range programs {
		for _, reference := range p.images {
			if err := image.Folder(folder).Pull(context.Background(), reference); err != nil {
				fmt.Fprintf(os.Stderr, "cannot pull %s: %v\n", reference, err)
			}
		}
	}
	return nil
}

// downloadCharts does the same for a mirror.
func downloadCharts() error {
	folder, err := standIn(mirrorVariable, "live-charts")
	if folder == "" {
		return err
	}
	for _, p := range programs {
		for _, name := range p.charts {
			if err := copyChart(chart(name), folder); err != nil {
				fmt.Fprintf(os.Stderr, "cannot fetch the chart %s: %v\n", name, err)
			}
		}
	}
	return nil
}

func copyChart(c upstream.Chart, mirror string) error {
	if _, err := os.Stat(c.In(mirror)); err == nil {
		return nil
	}
	source, err := json.Marshal(c.Source)
	if err != nil {
		return err
	}
	cmd := exec.Command(os.Getenv("CAPSTAN_TEST_BINARY"), "mirror", "-f", "-", "--to", mirror)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(
		"apiVersion: %s\nkind: Addon\nmetadata: {name: %s, namespace: %s}\nspec: {source: %s}\n",
		v1alpha1.GroupVersion, c.Name, harness.OperatorNamespace, source))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out)))
	}
	return nil
}

// standIn points a variable that is not set at a folder of the user's cache, and returns that. Otherwise it returns "".
func standIn(variable, name string) (string, error) {
	if os.Getenv(variable) != "" {
		return "", nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "capstan", name)
	if err := errors.Join(os.MkdirAll(folder, 0o750), os.Setenv(variable, folder)); err != nil {
		return "", err
	}
	return folder, nil
}
