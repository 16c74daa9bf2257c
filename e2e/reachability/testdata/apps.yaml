# These run beside examples/two-services.yaml.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: portal, namespace: portal}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  integrations:
    mesh: {}
    routing:
      routes:
        web: {service: portal-podinfo, port: http}
    sso:
      clients:
        web: {route: web, redirectPaths: [/callback]}
    monitoring: {query: true}
    network:
      ingress:
        webhook: {from: {builtin: APIServer}, to: {service: portal-podinfo, port: grpc}}
      egress:
        database: {to: {named: postgres}, ports: [5432]}
        mail: {to: {builtin: Internet}, ports: [587]}
---
# In the backend's namespace and in the mesh, and not isolated.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: neighbour, namespace: orders}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  values: {serviceAccount: {enabled: true}}
  integrations:
    mesh:
      plaintextPorts:
        legacy: {service: neighbour-podinfo, port: grpc}
---
# In the frontend's namespace, so the mesh takes it for the frontend.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: sibling, namespace: shop}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  integrations:
    mesh: {}
---
# It has the frontend's name, and asks to call the backend, which has not agreed.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: frontend, namespace: other}
spec:
  source: {url: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.14.1}
  values: {serviceAccount: {enabled: true}}
  integrations:
    mesh: {}
    network:
      egress:
        orders: {to: {addon: {namespace: orders, name: backend}}}
