# A package with no platform, so that the golden file does not change with the built-in providers.
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: notes, namespace: notes}
spec:
  source: {path: ../../../../examples/notes/chart}
  parameters:
    database: {host: pg.example.com, secretName: postgres}
  integrations:
    routing: {enabled: false}
    sso: {enabled: false}
  patches:
  - {target: {kind: Service}, patch: "spec: {type: NodePort}"}
  - {target: {kind: Ingress}, patch: "spec: {ingressClassName: none}"}
  translate: |
    objects: [{
      apiVersion: "v1", kind: "ConfigMap", metadata: name: "\(addon.name)-texts"
      data: {bool: "no", number: "1.10", octal: "0755", time: "1:20", date: "2020-01-01", "null": "~", "<<": "=", lines: "a\n b\n"}
    }]
