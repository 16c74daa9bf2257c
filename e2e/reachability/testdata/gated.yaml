# These run beside examples/gate.yaml.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: neighbour, namespace: tools}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  integrations:
    mesh: {}
---
# It asks for nothing but its route, and so has a fence.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: plain, namespace: tools}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  integrations:
    routing:
      routes:
        web: {service: plain-podinfo, port: http, auth: {}}
---
# It is isolated and in the mesh, and takes plaintext on a port beside the one behind its gate.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: scraped, namespace: tools}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  values: {serviceAccount: {enabled: true}}
  integrations:
    mesh: {}
    network: {}
    monitoring:
      metrics:
        app: {workload: scraped-podinfo, port: http-metrics}
    routing:
      routes:
        web: {service: scraped-podinfo, port: http, auth: {}}
