apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata: {name: notes, namespace: notes}
spec:
  source: {path: chart}   # once it is pushed: {url: "oci://registry.example.com/charts/notes", version: 1.0.0}
  parameters:
    database: {host: pg.example.com, secretName: postgres}
