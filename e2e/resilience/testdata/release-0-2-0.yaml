apiVersion: capstan.dev/v1alpha1
kind: CapabilityProvider
metadata:
  annotations:
    capstan.dev/builtin: 5c1ffebc54e3828928b9e2c1
  creationTimestamp: "2026-12-31T08:44:21Z"
  generation: 1
  name: network.kubernetes
  resourceVersion: "298"
  uid: 98cf0190-3ebd-40ce-89d6-14c9db7dfe33
spec:
  capability: NetworkIsolation
  files:
    integrate.cue: "package provider\n\n#Integrate: {\n\tin: _\n\tlet Resolver = in.config.dns\n\tlet
      API = in.config.apiServer\n\n\tlet DNSPeers = [\n\t\t{\n\t\t\tnamespaceSelector:
      matchLabels: \"kubernetes.io/metadata.name\": Resolver.namespace\n\t\t\tpodSelector:
      matchLabels: [if Resolver.selector != _|_ {Resolver.selector}, {\"k8s-app\":
      \"kube-dns\"}][0]\n\t\t},\n\t\tfor range in Resolver.cidrs {ipBlock: cidr: range},\n\t]\n\n\t//
      The built-in peers, by direction. Their ports apply to a rule that gives none.\n\tlet
      Builtin = {\n\t\tingress: {\n\t\t\tDNS: {peers: DNSPeers, ports: []}\n\t\t\tAPIServer:
      {peers: [for range in API.sourceCIDRs {ipBlock: cidr: range}], ports: []}\n\t\t}\n\t\tegress:
      {\n\t\t\tDNS: {peers: DNSPeers, ports: [for n in Resolver.ports for p in [\"UDP\",
      \"TCP\"] {port: n, protocol: p}]}\n\t\t\tAPIServer: {\n\t\t\t\tpeers: [for range
      in API.cidrs {ipBlock: cidr: range}]\n\t\t\t\tports: [for n in API.ports {port:
      n, protocol: \"TCP\"}]\n\t\t\t}\n\t\t}\n\t}\n\n\tfor policy in in.request.policies
      {\n\t\tout: objects: (policy.objectName): {\n\t\t\tapiVersion: \"networking.k8s.io/v1\"\n\t\t\tkind:
      \      \"NetworkPolicy\"\n\t\t\tmetadata: {name: policy.objectName, namespace:
      in.addon.namespace}\n\t\t\tspec: podSelector: matchLabels: policy.selector\n\t\t\tif
      policy.withoutLabel != _|_ {\n\t\t\t\tspec: podSelector: matchExpressions: [{key:
      policy.withoutLabel, operator: \"DoesNotExist\"}]\n\t\t\t}\n\t\t\tspec: policyTypes:
      [if policy.ingress != _|_ {\"Ingress\"}, if policy.egress != _|_ {\"Egress\"}]\n\n\t\t\t//
      An empty list is left out, as the API server stores it.\n\t\t\tfor direction,
      side in {ingress: \"from\", egress: \"to\"}\n\t\t\tif policy[direction] != _|_\n\t\t\tif
      len(policy[direction]) > 0 {\n\t\t\t\tspec: (direction): [for rule in policy[direction]
      {\n\t\t\t\t\tif len(rule.ports) > 0 {ports: rule.ports}\n\n\t\t\t\t\tif rule.peers[0].builtin
      != _|_ {\n\t\t\t\t\t\tlet Known = Builtin[direction][rule.peers[0].builtin]\n\t\t\t\t\t\tif
      len(Known.peers) > 0 {(side): Known.peers}\n\t\t\t\t\t\tif len(rule.ports) ==
      0 && len(Known.ports) > 0 {ports: Known.ports}\n\t\t\t\t\t}\n\n\t\t\t\t\tif
      rule.peers[0].builtin == _|_ {\n\t\t\t\t\t\t(side): [for peer in rule.peers
      {\n\t\t\t\t\t\t\tif peer.cidr != _|_ {\n\t\t\t\t\t\t\t\tipBlock: cidr: peer.cidr\n\t\t\t\t\t\t\t\tif
      len(peer.except) > 0 {ipBlock: except: peer.except}\n\t\t\t\t\t\t\t}\n\t\t\t\t\t\t\tif
      peer.cidr == _|_ {\n\t\t\t\t\t\t\t\tnamespaceSelector: matchLabels: \"kubernetes.io/metadata.name\":
      peer.namespace\n\t\t\t\t\t\t\t\tif len(peer.selector) > 0 {podSelector: matchLabels:
      peer.selector}\n\t\t\t\t\t\t\t}\n\t\t\t\t\t\t}]\n\t\t\t\t\t}\n\t\t\t\t}]\n\t\t\t}\n\t\t}\n\t}\n}\n"
    provider.cue: "package provider\n\nimport \"net\"\n\ncontract:    \"v1\"\ncapability:
      \ \"network\"\ndescription: \"Kubernetes NetworkPolicies, which the cluster's
      network plugin enforces\"\n\nminKubernetesVersion: \"1.30\"\n\nhonours: [\"sameNamespace\",
      \"ingress\", \"egress\", \"operands\"]\n\n#Config: {\n\t// Where pods' DNS queries
      arrive.\n\tdns: {\n\t\tnamespace: *\"kube-system\" | =~\"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$\"\n\n\t\t//
      The default is k8s-app: kube-dns.\n\t\tselector?: #Labels\n\n\t\t// Further
      addresses, such as a node-local cache's.\n\t\tcidrs: [...#CIDR]\n\t\tports:
      *[53] | [#Port, ...#Port]\n\t}\n\n\t// The API server is not a pod, so only
      its addresses can single it out. Without them its peer is any address.\n\tapiServer:
      {\n\t\t// The endpoints of the Service default/kubernetes.\n\t\tcidrs: [...#CIDR]\n\t\tports:
      *[443, 6443] | [#Port, ...#Port]\n\n\t\t// Where its calls to webhooks come
      from.\n\t\tsourceCIDRs: [...#CIDR]\n\t}\n}\n\n#CIDR: string & net.IPCIDR\n#Port:
      int & >=1 & <=65535\n\n// There is nothing to install.\n#Install: {\n\tin: _\n\tif
      len(in.config.apiServer.cidrs) == 0 {\n\t\tout: warnings: [\n\t\t\t\"an app
      that may call the API server may call any address on its ports; set providerSettings.kubernetes.config.apiServer.cidrs\",\n\t\t]\n\t}\n}\n"
---
apiVersion: capstan.dev/v1alpha1
kind: NetworkIsolation
metadata:
  creationTimestamp: "2026-12-31T08:44:23Z"
  finalizers:
  - capstan.dev/finalizer
  generation: 1
  name: default
  resourceVersion: "325"
  uid: a908690b-e517-4ac1-b0cf-52255e8b9ec3
spec:
  provider: kubernetes
---
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata:
  annotations:
    capstan.dev/uid: release-0-2-0/web/e4331591-c40d-4516-925b-a360660e449c
  creationTimestamp: "2026-12-31T08:44:23Z"
  finalizers:
  - capstan.dev/finalizer
  generation: 2
  name: web
  namespace: release-0-2-0
  resourceVersion: "369"
  uid: e4331591-c40d-4516-925b-a360660e449c
spec:
  integrations:
    network: {}
  lifecycle:
    rules:
    - delete: Orphan
      match:
        kind: ServiceAccount
  patches:
  - patch: '[{op: add, path: /automountServiceAccountToken, value: false}]'
    target:
      kind: ServiceAccount
  secrets:
    session:
      data:
        key: '{{ password "session" }}'
  source:
    url: oci://charts.example.com/app
    version: 1.0.0
  values:
    message: two
  valuesFrom:
  - kind: ConfigMap
    name: settings
---
apiVersion: v1
data:
  record: H4sIAAAAAAAE/9RYR7PjNoO878/gVdIQIEACfFU+KGdRObl8QJQoMYlJYWr++xbfm2B/3vGOq/ayOoog1N1oCI3+bOg4DVluvMG6kSoRp9J4+2xELFRZwoQy3oxUBYplqgEaVgMY9fdnxptxV9yoXgmqhzMW/vguZ+lJ5dVXP5tCxGHiB+r9p7JECePNwAQDjjixCKAIKUsgRGzqYqNuJAHLdZyGxpsBIVcUKosq25G2UgACC1pQGHUjU6nPgsyo0Kv8HqdX4w19qRAymRlvv382rn4kjTejHUfaP01Z8pXLz0BWGhhvRqby3I9OmVE3pH9SWW68GQRxhLXklqUcFyhbuzZyLMqML398qRtSJUH8/GD3/RXuKmpzlwNi2zahTFocWrZt/9Cw8212xDR3kUsglQ4W2HIx5QBQadSNuMgDP1LG22fDj3J1Slnux9FXeuppvBnfuNeNLGd5kVWrmaRx6UuVGm/GteAqjVSuKj7ViIpiM0kCX0njXa1b4acV9jwtVKVe6Wd+HFUrVC0Px4g6QttUCNsCyuaMGl/+qBsiLlXKTu/IdBEExvv7X+pG4GslniJ4f8KkrKb6bKRFoD5QhywX5wrk19VZqbT0hWoKERdRXkGSKlDvML00ObOo0vjLl7qRMHGtcBoDnA2bH5+uSZZ7C0241xq5yHEX7trLa3gbbpf26hUlYfJi3ggxYZX7uLlYsu71cDotek21XOxMZKX3Q5ntBkO6cTEK9q2zWwte64scr0bhupMMV1EbZ0sz2e6amxFrO+v7oVWG811xQbXnq33JhA1mYae7uC+c/Pq6DVpd7h72dLhdLEhySkAAj9F19txno519ai4KOXFWDq5NO8UmW4BLM9biuX8VcXAeDJE3Z1PfhYNiMgRrNy7w7pqO4+FgMJ7M/TuWbZtmi3VrPp4Nc+IPWtPb82ifXx33Nkahmed57bSF2wVYWn3F7VaLBu5O1/otz57w41B1n5NbXx3Qamc22zf62qt1rVVAT0SvebGyn9opUNhV7mA77Y1SsN3cnXS0WZ/CrXXpgMEwmo+oOj1vLAh6h173LO6DrZfz3iHFC5vOe3y0GM8uydzaXcaWDuLWstu9eVG7ddtfvK6U8a5ZC8vJUncObJKfr7PzU4lHf27tr6KJIBpZxf3eRwfVOc6Pl+5+vCDz2u41Xa7vcihIbztpPXTLmdtn7xF2nzgcpstmodd4N671M31pM4bDqxMOA5Anp6HfHYxnr+v8eQ5k6PQC/mrVrq/Dk97t46t49TbdxVlkm8mWjJrH3cNDZTi7TePhcBqtin1unTbn2J/2bvSF5rnn3nq78zXw9t7iMjzBWI1baqgv5nWwlo89jx1kJ2MoVnDUKjVaObcHipdl333d/CUFTqDlPRJ4efPjW4cIfCIPvUd7f930W3I8XyO7tyalCMQIkldzZkfZqGtxt8u7593DOw0viXeIB/kubsrpcJFuRcyWB7LI5o9CXUStH8z6rZg+Dyehp2OPLzvbez4RrJPPExL44cns1aZlbTu4od4Qe4dops0nRXRmIm7TES39dJAHm8DUWnl+PgsWGX/Y5xAs9KtnNSnsmPuUek5MC9ai1077Mgr2yzxtyitYCbAKPccad9p0c3WjB+6O5N5ftnvz8zTqKxGjqc5XrR4Ss+jojdNgiU17+Tiv9vY2t+mpO8zNnucPLX+DUwvkSPbm1+IpJvkWJubN20+yBR2a66NgeLFt9a/mdDDrpuX0MVmg55wONy6hrc5tv7jZ0D40n+PTwDwWwa07HtseHG1awwA24ysf3K/eYOvPybVLVvvjdBSifblatdb4sXWmeSyzw5Jczrsgm6/Wz+kZbXvDQ3/m3tlttA9msVuEoy3Z7o8PGjfjmXtdtpZDmW4e65vfgx1ObO/W1kFXZmO3m4x3/ZBPVewMQHTa7ETH3GF1GlOtywg65WHvlhEqLIr2eEcKtTT90EwtpScFngTR0y2g3Mcsmwxqc28vnRpoT50pfd7NneV5QXTd6M0NPQrWJZv9ycWsWbPWh8F9vzq/klMR5k7EA6TBwOeHfplnPedSnsxk9vJrXK1HvdQKzcSCh1CNlun15W9b2z3fdJwkHpqXtGvbfhSd2yM7Gh47Ij5k9urMRomAm+5Yzfk9b9eOIO8Wk8URJjgfp1A90cN1++0+j2Z0ofSKofKG+oPVfP8sk9P4kK4fTuxuemtBBhCn4nl/lNeW3NVKtJwLkgzN2rr1AhbazE75fAQWY92aX1+SsMMw6qtau7kB26J2XTSzER9mG37Aih3b5wFbTV16iP3D+LqQtXVwTTrj7XTgtPmOrZNRrxaAbmba7Hx8zc/ZXBzZsz8e7TtrODt0Rtol6uGA0n14z9IpdC/fshUBpmPKQKTtQxs/Iv9iLptps3ZIfctR/gV46R0+B1N52ZxQ8ihbeeyNmiGalcAdYB2clgubzdNROY1Gw2PiDa9zxRi6Ya2D++DAbjEuUM/VZ6i34XA7bB8tUs777Bw8rvn+GiMZSkjuZbT0nPh8WKihOe2cxqXV2Vxx2Qm7z1fHLB+t4GDa7olnrS6YrHXXtNZWfD+tfaSAt5ML02S3sYdHLqx1SwbnQW2Mz2pB41oi0TC+Es56/fX57Liry6y17yV8vTr2DvfJyHZ9AfzB69JmUBN9Wepl7F98CV/DdhrJwwXGQdq8BVZ66K5uzoKQ6xiDa2d5D61Ns9/KznY+9uLw5VF9L5fe5nEBJg1ZRxTnXXDcugfTbC2aTdOk/mg2W+pWs9ls/vab8aVu+FGpojxOn8bb75+Nqx9J481YKZGq3KgbEQtVljChjLefJVXBkixnUeOkIpWyXMlPH9m1VOnXaFPCKobFVUgxMiVSlf857TFLIksADiWjBLiQUsowZlX8LfwqUTpIOcyydENQQRoYCqtBbQIbyCWAAhdQ7VYJVfvRSaVJ6kdVhpSuqx0bcYcIRiEERt34DvAjPdUNmfq6GrtUCfNT40v9e4hdfUNZpdTsn5N6prJ3nnXjVxlzpIFb5WuGHUcCqrR2ILYqEh+MBRaCA+w0KHJgA9uQNVwO3QZSgLsUK0vDSp6/MlZEVMGWAuBaykZVtP8Vxqc0LpIfydaPTp+uNPvkx0b9W2icfQT+eRz44vlrsf6ueMORGklFbaV+qo3/I2X/2RLUZUAii2LKLMeF1IaEMMQto/5VIIgII5KKBpSUNLDjogbjVDWgTQlHhEMp/y6Qq5jWAGBBOcUQoOoX/8EB6Z+Dcv1XnPBPvo/5RYm/+N6liFoY2o6CxOJMO4gDKFkl1ocLKhIActmg3BINLDFscAeLBkaOC7VjYUj+ThJZFrA4lppDYiOq/xeSXzfjL9j835GjTHCHAFu5gDmuZNJBUhBSmfKDnMSKWwzKBiYWaGBXkwaXkjUAQwgKqQjV1XL/h8WZJJhBRytXKRtVUv18Bf/lRfTf8RPKwUxo5lCMuc2Za2MBmSLfHaocBjjlsIGAEA0MGGxQqXXDwlJx4GKkQXXj/Cs/F1YXX+K6hEuL02q2n/ObV/+vWa6ifBsHRajaAfPDXzOqZDn76Z78u1O5sB2BkKY2UUhiQhHhFhHOd7ISSteRUjckY7CBGQUNil3ZILawbRtgDGB1BPyVLIHIsoSLBVJKc1AN+B/Ifvt7YklS3am/XmM7quoAQhVVO+r/3LxQIAgd4HKqpcsAsqiUyrYqhB/mVZAIIZTTsB0CG5gg1nA15g3NFIACUdvhfzcvJEI6zMK2Ji5BoNq6/8n3j7px9rM8Tp/vjUqmboWKqpYI/qg9WlUN4SXVURunH52FiN/roQ9RVGUrcWZpvq0MUhUCBvwEPlUnYBYXqVDLH6VDdmaW7bzZVEiugCtsS0iKoVKOxJJZ1KXQQZIgJCSWkCgHA+Joi1pIcaUxwpJrgqVRN84qCJfqW5th1Y3cfwdlActpQKuB4BrQN4zfLHQ06hXA6KSq070qqD6VLChU9ilUWVa1HN+fv5NNVeYHfiXEp7wqiKpz+oc04P+ZNPAXpXmn/sG3soUK/iqvYmngV53T75//LEY1NlMsGKvKJv0mOfTyCZg8zayXdyatfo9pHmzOzeUjbU+OBTueKfUvZHH/zfjy5b/+OwAA//+YOpfyrxQAAA==
kind: Secret
metadata:
  annotations:
    capstan.dev/uid: 3f77d3e1-3dcd-406e-adf0-9f6b6ce50a0f
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    capstan.dev/record: addon
  name: capstan.addon.release-0-2-0.web
  namespace: capstan-system
  resourceVersion: "367"
  uid: 3f77d3e1-3dcd-406e-adf0-9f6b6ce50a0f
type: capstan.dev/addon-record
---
apiVersion: v1
data:
  record: H4sIAAAAAAAE/5RYbW/juPF///8U82cK3OYgy04c57IsjMPu5QoEd10Eybb3wkwXFDW2WctDHUk553rdz14MJdnO7aYP+2Ilk8OZ3/w4T8pOzJ1f6yjkRSY8GudLIXdihVshBWF8dn4lMhHQW10JOc6Eeyb0Qgr9dnRz/XZUDHBy8d3gSpuLQTEy88Hk8nIywZviLZqxyIRHXW6FjL7BTHjc2GAdBSF34qoYF98VV+ObazOf3BgzuRzhpNA3Qu6ELYUUV8W4+K64Gt9cm/nkxpjJ5Qgnhb4Rmai929gSvZBi1RToCSMGkYm5rTAIuROWIi68jpibBoUUtTYrvUCovdvYEr0iRWd3FHHhdUQJO0UqWpLwSZGKFUZ4wOCqDXqYgqXcOJrbRV5SUKRihRHe3d/BFCzlxtHcLnJd20f0G/SKFKlYYYTbD4/3iD7AFGaKVFRxp0hFFVUkvcZQa4OPWKGJzktY62iWP+sCqyBBiVVToCeMGHLrhmuMutRR56TXqISEBwyu2qDPSa8x1NqgIhVVVLF25SNWaKLzEtY6muXPusAqSJjZOTxgcNUGfR6wQhOdh/+fwqfPn2D3gMFVG/R5wApNdH6fwU6J1U0Y6LpWQoISq6bAQUlBif3TbPSkSEUV95kiFVWcOw9e0wLBEjxgcNUGfW5s6QPsbP2+cmYlwdjSS/CaFrjPFKn4pEiRisMhfFwiFI2t4sAS1Ig+ZFBsobQeTbSOcvi4ROuhdj4G0HVdbSE60OCbCiEudYSF3WAAcoS5IhUrjPC+sVW0BFPYKWKclhYeQ5Cway9FxdsPjxJ2NaIPEm67W8ugdj4GCbOnfS/47v7uEf0G/VF8NncevKYFgiV4d3+XB9d4gz/c3T4E2Nn6feXMSoKxpZet4P7pS92dCfwfobFxYsMP/b0m0MDrNa/PlPjL7b0SGSjx8Yd7JZ5gxyISKIPau+iMqyTU+6872TuuYsdOsvjCXWNL/6qjJ+c7MhlZQsxUpcWvAurQ7g8aOoLSg/8jFVlV7Sprtuyppdzjrw2GmKdFi6G/YddECa74Oxq+zzdpe5u3Cx/0Gs9PYkHX9q/og3UkQfUl0NIiX92E3Lrh5kIJNs6RtLJUSmj/KfGhLZf3CdFRqE9dCTvSa5Qd5BPzGfBGqLVByW7osnSUH9bY22Qu1Gj4ePlK0ej8Clihic73KO2833m2cema+LMusDrkfS+mXtX/4281J4x1xNmwW+GWUTDvLzRm4Gr0OjrPzN06DB9c/PE3G6L68h6P1ljPx22NrPsItUvSI0px16atEvsMjnJtwpyI/ZgyqLNILXHDIbwjwHUdt1DZEMEGqHAewTUxAx0gLhHe3d9BQE5uCNF5DGBj3mvgUCutRxOtowyCLVO67zqY7PDcuzXnWYuIV6JT4nB5B8izg56nDnZvxM6hQurC80TsHFQzGo0RRn1As1ttNLw5aDuXXXI2VcLWRsOJmtPDqjfG0m0anlpJeSnhuMludGSybTvv9rhkzkZPedHYKlrqHHppqe2XP5F7JpjC+1byBNesNfM7VYfEZ3sHuElLnmRP8b7hCzmXrZF2mxF3Z/nZcdua4lJ0DtMpjBKzl9fM7+V1Yr+z0Irwest7WjgY4N0XBvjHf8PPdAqfPn/BTw8/FUd2jutZC5VZ+T2diQ3eSbX3Fc6T0y+bz+HIKVSWSwpT6CH6HH8zWMdTeg962i3Zamp/sOedkvb5xQJHPuvlRvEKAXzyUO9eqW5KHEc9LsR9XU2FUokO1EHLv/exr5GnXr4+OCX4/ZEv/PvdwrFlsVcnm8eNbjE99or2ikR2mGlz0+ArE6tdc+S1bSk1GDKOotcmpi6kRNucjK51YSsbtxJaYR7j+UCJwXhbcxHjAvXTYcaE0+ZlMWTwvLRmmQqjqZoQ0X8ToPsggLpqFpYAae68wcCaFa0tHfWdtNCLfDxqJZaOXMMj1kyJoNfIrTd1PS6bSnS1tP3RVtH2PbUVKoMSXBTo7AfHw3jXs4dD+GWJHqF2ZfiGpzf4tUHP3V97bzftIFjScd47hIiEb9ugGoRtiLhWAj7D9J9K/G2mB/8YDd4+vZkNurfdKLu+2Pfr59//oXWJr3g4hI9LhBLnuqlSb1ndpJlZAkfsoKTQ9ZE+hL6XcJaacGg/FhTr+FPj4xI96LLkbst3EBqz5PakgVyJg8oZXYHRZonf9Co5qbhz5nl+xiMnM8TTGlcoCd/OJuMn+Ayzs3vnYwYsxW9JisOPkmmGf9L+bAByETRTmkFw4Kjago3hiA2MJgiWFtxrUh/N4Zd2uuCYWSdpThtWpmnbn0xE6NoepmhGcMCAVNbOUgzg5qwGWMyaA7dD5tMTRmwVqf/o/tXVOIPrq6tXWehvsI0h9tHoqgoQHTxjsXRuFcC4NQK394RexZMBX8JL5tts5hi9u32QEKK3tEht5PKa0ye/u+cdRekaeNqL/W7ba6YX6eXyOj3GZno9mYwnHCZtmHlkRsnFJSuODiyFqKsqV3R21752iWH7r9mu9VnKTUqc/MB/Ksl9J+yuIs3Kz9qTpQW71zKkohKaQNc1xKWOsNbbRFS6pZPQOayf3Dk4SsSmmPwjBIz84bGxJfpHjPw5FvKTi/06SCWyFkkfulw095ngKYj/YrHWpBe4RopCij+nH+VJURXypHuI/X6fCdN434pfFa/8JSITXVKzBW2i3XBlflV8n4kmoA8s7bFCHXAwGlwORsNnLITc7ff7/f/9KwAA//+9qq6uchEAAA==
kind: Secret
metadata:
  annotations:
    capstan.dev/uid: a5c03eba-7586-4e54-8395-ba40f67bbbe0
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    capstan.dev/record: capability
  name: capstan.capability.network
  namespace: capstan-system
  resourceVersion: "366"
  uid: a5c03eba-7586-4e54-8395-ba40f67bbbe0
type: capstan.dev/capability-record
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: capstan-tenant
  namespace: release-0-2-0
  resourceVersion: "329"
  uid: 959ff79a-ec91-47ab-81e1-fd311f6e679e
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: capstan:tenant:release-0-2-0
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
  creationTimestamp: "2026-12-31T08:44:23Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: capstan
  name: web-6df3de85ee
  namespace: release-0-2-0
  resourceVersion: "333"
  uid: 137a7d8c-1d87-4693-ab8e-1587b37b1ddb
spec:
  egress:
  - to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: release-0-2-0
  - ports:
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
      podSelector:
        matchLabels:
          k8s-app: kube-dns
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: release-0-2-0
  podSelector:
    matchLabels:
      capstan.dev/addon: web
  policyTypes:
  - Ingress
  - Egress
---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "334"
  uid: 1ddb01bd-8b2c-4d41-b64c-43691f62417b
---
apiVersion: v1
data:
  values.yaml: 'message: one'
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-31T08:44:23Z"
  name: settings
  namespace: release-0-2-0
  resourceVersion: "319"
  uid: 7d1504b7-fa81-41f4-8a1e-ec7f84dc0bc6
---
apiVersion: v1
data:
  message: two
kind: ConfigMap
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "363"
  uid: e6a0b8b1-30cc-40a1-8dff-24deb0943f0d
---
apiVersion: v1
data:
  format: MQ==
  password.session: WDJQNTJaRjVzSWdsSFcxdzg5RFVuanRCTlN1N3c2eHU=
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: capstan-generated.web
  namespace: release-0-2-0
  resourceVersion: "332"
  uid: 63e6a22f-c8c7-41c2-8571-397080908f9c
type: Opaque
---
apiVersion: v1
data:
  key: WDJQNTJaRjVzSWdsSFcxdzg5RFVuanRCTlN1N3c2eHU=
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: session
  namespace: release-0-2-0
  resourceVersion: "331"
  uid: c4ccb046-8361-451a-9b19-3e0b984e2f1b
type: Opaque
---
apiVersion: v1
data:
  capstan-bundle-v1: V1XjerYYrIxIkPP60BOkmKYHJEebFlQMuwxg9Zp/NEH6vDr9Hq3ZdV7Pnx218cSY1Ol5igp1Zvq+SfZ2shQ3QjL1owjPu4+uaAjPGLdOCxn398uFKr4VRS27FSklLeLB8smVIKRdHkAGQKU9IYw8r1Kl/Ojh53YiRVlEuGagD9CedzhfKQBi8XpjJhBUARamrTOqalJ7hZ6l/KGlDOIjz7gITCQN+zSF0PpUjis9xVupNENLg7f/UcuH0a861ATqg71O3DVZvjaL89D5rf9/KAUedrBXKcImElC24F6gZNxyOBgen7pi+tTj7pfIaCpLTL+1d2x6rEhq6vrV2TIBGaR1arRlyKacaJFVy2gMiu+3iD5Q9cDXlt3QiMT21h1jGjrkTnb0a8vv7E5eLG86ZBIFdS1sXO3OsIw1Trf+sauUNvxP3HjmPtvRD5y1Ttl5o5NpOiHSwLCtSX0rTxLvReH3Ndf6dX+W+5+EC8Du+IETSri3WDJyRSFSqgxDxYNQ5yAB4k1K0hov2cQXbfck3vIsbrzvaJLxjK+lxYeunLX8FyzE8+HVVOaCZED7kfZ7Ea9/Txz0lBdkEdfb4zTjHV6/z6IxYaxOdZJZU63q6yUYQLkpy5l/din0aF/kTzvaZjJRAVeYhYuKgGAU1bNz/evq41hJg4SzVeTWKrs69xVTx8kCo3KOuRq1XN/TqnklJ2dwGLWdeFoAy+4WuWbLAkCrreC4S+aar/YWS++yKaeZ0Km4bZqq3osCvptPxkOVG0f/efIIDXdL4yIisboCCVKmuXlVk0AAw1nhX0IX6KdrunM57BeXpSm1yW95eB9I8rW4sDj03m8o2MBCwi/eOqlXLu3HNxwZlIzIbnTVG2b+9Z9XJmLOZBsAc0NZNqir6B3zPfCXq1MkpfoXVSqVJIJwfrx1CLgnCVMuMO/UfRVznAoVACSee9YLJwxy0S1rvAM7PVKIQPYbj1698GzYPclrC+j3bysCZrriCaFEhFom5+C4g0wJ0lglAxF/VNT2muMbQxp7sLlooUHxFtfZ0gJXWvZ+LSyTQQa6S5zZFqiIbuO2aiX8IZUznV2f0Wk3dZULCqdWG3gb+b4ryyRySCw8FhV51XIT4KK6n2wE8+YrIm/B7EbLUBF6ROW9fWjCuCWyHADoeSPu5kpukQy+hF/mAVVAU86un8n/WfvCmIfmE5LSBmMUoot8MZ99DeHVTc1UmDaGjcm6LqxUYz/8OULrljNC9nU2xPKOxlxyg4pgf0nN9U5kAIuwGUUKKb/4OjLxdbwPNUWs3TReprnRuVG1z303wIF3Xb01eOqiCTs+vliz1UC3rL46I62qb1nwXtHPWH+rLtc81QsywdaS4sh2Nv5mZRRFO/KPQ/rmQ30cSSaMSFBtRMCB/2y/CJbWCY6VtpRUzTKrA+IyhKuuDZyyUWVT5XLaoBtuwvR9319h3kkAbejf8Qf/j0W3Jr9lGQsyBWgZs/ZB1lNirXcsYbzXVP7WNVTAK9acaisH3ai/OVe6lImbdd4eGj7016uDgvcvcQbY2wb3+kb2XDLfT5C09c7vW/ElX93Uk3OiEm7Rbu6twV7NPT+K0HPtKKldPPa79B2zJEkfpeZfxPsAnAZPiIiFxgO4QffXBUk51qRFdSnrYDKUOzqgly5VoNdWns5bnCGXhN0h3wyNSp4cufwkqUwyMUE6S4mRA26SwuYFwMw60qSQvaGVDxXGbAFNIEQ7faKgJtmb1wFvK7Iq/RkB4NZziqEWKAuAhfThuNoLb+3M0czZ6zVNkSk/6z3ySeeDaBocKYYgKE0xRfDTUjm9oljFB3mnDklLytVpB5je9cr7xlnQP+H0eIQhL9ts9KW4h/x7q3L6LhmS471fabEBo4jrIYOifD+9l2urZZWQHHfcQujidCsjfJ36Y9qIS0m4fHxspMrbFVSAT/QYngoaUkQj2aCGStHaFgB5sqBQaYW+3b3FH/aYxQ0uMmmtF/NVTKEJBi9NnwayKuu2dFnWypo9ZHOgyfsn
  release: SDRzSUVBQUFBQUFFLzJOaGNITjBZVzR2TVFDTXlrR0t3eUFVQnVDcnlMK2FnY2dZRTRiQjNaeWhYWFZUYk40ZkVFUlRuNkdVMEx2M0N0MS9CMUpaSzhLQk5UWHRWK0dXNjVPQ0FPLzhyeDI5bmNheit3dnpIUHgwd1lBY1AySkNYVnJhZXFvRkFTZmVkNWFGeHBtdlZMVEhuTDlOWGMyL1NDMm1NVE1xcmJQZXVwOEhieGlnUGZaZEVhRDd4cVlVQ2w3dkFBQUEvLzlkeDkrVHJnQUFBQitMQ0FBQUFBQUFCUCswVkVGUE16Y1EvU3NqOTdxYlpEbFVueXg5QjBRRmwwSVJWS0NxVzZHSmQwZ3M3TEZyZXpkRUtQKzk4bTUyUTFKS2U2QStZZkxtN1pzM3oxTUlSa3RDaWcwdHhYQ0pIbFgrVHlCREdLbGNsR2ZsUWhTaW94QzFZeUdyUXFnMWhpVGttN0NVc01HRStlODlFM3IvSGkycTJXS1c2OUhyaDVGQ2RHZGlWNGdPVFVzeDEycUxxL3hSZWtYckRjMlVzM1AwWGxhaUVKWmlISDVka3pGT0ZNSzc1cHpaSlV6YWNhN2ZGU0tRTjFwaEZMTGE3UXFoSEQvclZhWStsRHVtL0ZXRlBpYmtKNE5iQ3ZHcHE0VDgvVTI0b0ZlYWhkeUx1Z3pPd2tWUGNvMGVJcVdrZVJWelo1UG9FK2JkSDRXd3lQcVpZaEpTbEdWWjh3OXc3OXFnU0FKNlAwOWt2Y0ZFY1I0cGRGb1JLdVZhVHJNdFdsUHp3U0VKWFZVenRzbFoxM0s2SDlEbnFrZi82bDZJSlR5amlWVHppK1pHd2pHaTVuRXVzbVlBNU1tci9nNnd0MkRXVURmM3dTVlNpUm9KdFVpaHBWcmtJb0ExR1R1TDYzbWc2SElQcFhkR3E2MkVGeUtmSVhuZ0VqYTBIQzk5ZENRY0phZm1UNDN3R09QR2hXYjJzUVU1VzczbUVTZEJQZnFPcmk3UGJ1enJqM2Qyc1hnMC92NjN6ZmZ2Qnl0VW9GTUx2a0xxRUNtTC90KzA3bk1od2ZFMG9DbEtKN1A1Q21HZE02MmxmMUExNU9NMnY3eVlpTk5ERDc0d3FPMkpsUDgzSm5tU05VUGY4TWM1aVo1VVAydFVpbUs4ZGcwTmVTM2hqckI1RERyUkw2d29zNHlaSEFBQWdmNXNLYWJ4Q2hDVEM3aWluT25xU3VkSWZ4ckRocnh4VzB2ODBWdEU3K004UDhqQnk1OG03SW1CLzNHV1U1OWh2N0lrVkxtblNJWlVjcUgzQU1CaVV1dWZjVW5tMEZWZWllT0RTL3RsTXNKcDJNVDdLNEE1TG9XajR1RzhYd1BZTkk0bmNvQkpaVDdLY1VMTkZBNVNTdWgzdG9TL3JlemN5M0FHUTlEMzIySTQzb1YzVXdJb0Q5eTNMaVFKM3hiZkZnZUdJUzhTMWlsTkpQRm9HOTZnSlFrYld0WXNkbjhGQUFELy85ckZ6REhQQmdBQQ==
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    capstan.dev/addon: web
    capstan.dev/addon-namespace: release-0-2-0
    capstan.dev/helm-revision: "1"
    capstan.dev/release-digest: e15c46273c650702fbe7301d
    capstan.dev/sequence: "0"
    name: web
    owner: helm
    status: superseded
    version: "1"
  name: sh.helm.release.v1.web.v1
  namespace: release-0-2-0
  resourceVersion: "365"
  uid: fd1fb78a-058c-4e1c-b1af-f28c68537907
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUVBQUFBQUFFLzJOaGNITjBZVzR2TVFDTXlrR0t3eUFZQmVDcnlGdk5RR1NNQ2NQZ2JzN1Fycm9wTnY5TEVVU3RHa29Jdlh1djBQMTNJS1Exd3gxWVEyMzlLaXd4N3hRNFdHTi85V2oxTko3Tm41dG5aNmNMQmtUL0VSTzJwWWJTUTA1d09QR3hNUzFVby9yYXlyMTY0YmZLcS9vWHlVbFZSdnBHYmJUVjV1ZkpHd2EwN3Z2VzRDQXNNZThVdk40QkFBRC8vKzY0aDlPc0FBQUFINHNJQUFBQUFBQUUvN1JVWFc4ck5SRDlLeVB6dXJ0SitvQ3VMTjJIcXFqbGdaWkNhUkd3cUpwNHA0a1ZmMkY3TjRScS96dnlmaWFoRkI1Ni9WUTNaODZlT1hNOEdUT29pWEcycHpYckw4R2hTUC94cEFnRDVjdjhJbCt5akRYa2c3U0c4WXVNaVMzNnlQZ3IweFN4d29qcDc0RUpuVHRHczFXeExGSTlPdmswVXJEbWdyVVphMURWRkZLdDFMaEpINlUvVVR0RmhiQjZnYzd4RmN1WXBoRDZYN2VrbEdVWmM3YTZOTVpHak5LYVZOOW16Sk5UVW1CZ2ZOVzJHUlBXdk1oTm9wN0w0OTZtcndwMElhSjVWbmdnSDU2YkZlTy92VExyNVVZYXhnZFIxOTVxdU9wSWJ0RkJvQmlsMllUVTJTUjZacmFHV050bVJ5ekJrU2dHNkhHamMwMm5wdjA5WXhxTmZLRVFHV2Q1bnBmbUszaXd0UmZFQVoxYlJOSk9ZYVN3Q09RYktRaUZzTFdKeFFHMUtzM3NLb2RtVlJxc285VzJOdkdoUjErS0R2MlQzWkhoOElJcVVHbDIwbFFjVGhHbEdXZkpTd09BWnZLM3V3TU10aFVWTlF2bmJTUVJxZUpRc3Vocktsa3FBdGlTMGtYWUxqd0ZtM3JJblZWU0hEanNpRnlDcEpCdzJOTjZ2SFJ4NDNDU3R0SzhhNFRERVBiV1Y4WGJGcVE4ZHBwSEhJZUhHL1gxNDdlL092SFg5ZjZYUjRXNHUzUHJIejUvbnEwUW5zNHQrQWlwZlF3MXV2L1NPdVNDUTl6YlVkVVV2N1BaZklTd3hxcGEwNytvNnZOeG4xNXJpR1RpVXdlK1VpajFtWlF2RzVNMHlkSkExL0RiT1VuUHJKczFDa0VoM05xSytyem04Q05oOWJPWGtiNDNnaExMbU1rZUFPRHBqNXBDSEs4QUlWcVBHMHFaWHQzSUZPbDNZMWlSVS9hZ3liejFGdEc1c0VnUHN2Znltd2w3WnVEL25PWFVweC9XSElkVjZpbVFJaEd0N3p3QTBCakY5anRjazVxN1NtdDBmSEJ4V0NZam5QcnRQVndCMUdrcG5CVDM1M2dOWUZWWk01RURUQ3JURWRaRWxJYjhMQ1dIYnM5eitNZWFUNzMwcHpjRVhiY3QrdU9zUDVvU1FENXozMXNmT1h4YWZsck9ESDFlT0d4am5FakN5VGE4UTAwYzlyUXVEV3YvRGdBQS8vOFBMUitxQXdjQUFBPT0=
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    capstan.dev/addon: web
    capstan.dev/addon-namespace: release-0-2-0
    capstan.dev/helm-revision: "2"
    capstan.dev/release-digest: 3afb939718d64c42948b008d
    capstan.dev/sequence: "1"
    name: web
    owner: helm
    status: deployed
    version: "2"
  name: sh.helm.release.v1.web.v2
  namespace: release-0-2-0
  resourceVersion: "364"
  uid: 6e8d44f4-96ef-444d-babd-5dde1575d79e
type: helm.sh/release.v1
---
apiVersion: v1
data:
  password: SGl6UHZpczFwYUlaakNpbQ==
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:44:23Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "362"
  uid: d4eb2a1d-4720-49f7-bdda-0a331cde78f2
type: Opaque
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:44:23Z"
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    app.kubernetes.io/managed-by: Helm
  name: data
  namespace: release-0-2-0
  resourceVersion: "338"
  uid: d1d96ddf-daa1-4a80-849d-75c555044011
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  volumeMode: Filesystem
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    deployment.kubernetes.io/revision: "1"
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:44:23Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "354"
  uid: e17ccce6-5671-473a-9f4b-fae01c3856b2
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: web
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: web
        capstan.dev/addon: web
    spec:
      containers:
      - image: example.com/app:1
        imagePullPolicy: IfNotPresent
        name: app
        ports:
        - containerPort: 8080
          name: http
          protocol: TCP
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      serviceAccount: web
      serviceAccountName: web
      terminationGracePeriodSeconds: 30
