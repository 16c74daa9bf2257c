apiVersion: capstan.dev/v1alpha1
kind: CapabilityProvider
metadata:
  annotations:
    capstan.dev/builtin: 5c1ffebc54e3828928b9e2c1
  creationTimestamp: "2026-12-31T08:55:18Z"
  generation: 1
  name: network.kubernetes
  resourceVersion: "308"
  uid: faa4ea61-c61c-412f-8d13-724ca246ca18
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
  creationTimestamp: "2026-12-31T08:55:19Z"
  finalizers:
  - capstan.dev/finalizer
  generation: 1
  name: default
  resourceVersion: "324"
  uid: 8ea73696-ac47-40e9-94b8-a0803157677e
spec:
  provider: kubernetes
---
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata:
  annotations:
    capstan.dev/uid: release-0-2-0/web/b8913dc2-6290-4424-b6b7-d47f07b773d6
  creationTimestamp: "2026-12-31T08:55:19Z"
  finalizers:
  - capstan.dev/finalizer
  generation: 2
  name: web
  namespace: release-0-2-0
  resourceVersion: "368"
  uid: b8913dc2-6290-4424-b6b7-d47f07b773d6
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
  record: H4sIAAAAAAAE/9R4ya7jOJf0/n+KH9raTokiKZIX6IXnebbloVALThpsWZI1eErkuzd0bw6V9VUVsoBGA+2lJVEn4gTFOPHZ8JLswgvjDdSNTMskU8bbZyPmF52nXGrjzch0pHmuG1bDblhG/f2a8WbctTCqR6Lq4oxffvxX8MzXRfXX3y0hk0saRvr9VXmqpfFmIIIsAQWxiUUh1LaEkGDKkFE30ogXXpJdjDcDAKEp0DbV2FFYawtYNrCBNOpGrrOQR7lRVa+Le5KdjTf4paqQq9x4++2zcQ5jZbwZ7ST2Qn/K069Y/q7IigPjzch1UYSxnxt1Q4W+zgvjzSBQQOQpYdvaYZbGHsPQsSk3vvz+pW4onUbJ8wPd90cYILYWQGlgMSyxzYhylEPgDw4731aH3BMMMgKocpBENkNUWBZVRt1IyiIKY228fTbCuNB+xoswib/C00/jzfiGvW7kBS/KvOpmmiW3UOnMeDPOpdBZrAtd4anuqCA20zQKtTLe2bqWYVbVXmSlrti7hXmYxFWHqvYIBKkjPUylxLalseDU+PJ73ZDJTWfcf6/MK6PIeH/+S92IQk/Lp4zer3ClqqU+G1kZ6Y+qL7yQQVXk1+6sdXYLpW5KmZRxUZWkdKTfy5xnacDjiuMvX+pGkoV+GH8s4mdJmf4AH8b+pzPNP4WJUf+27uxDE4skCuXz1zp/16LhKA8qTbHW1VJ/Zjgps/ct8o3g//+V/U/nHzRX7KRcnitOjQHKh82PX9ckq70NJ2LeGjHosCXbzIsaci/Rij43p8kxE/vTaTdbvPYnq9kcFu11ubw32/6gbU9MQlzUdR+TzuU4ljWxzsJ7zdyk1l1G6fQxalnn0SbQu6FpXbPhsDsbeaPDtAlfg2z/eNJ8es/Ivi87R//RzbuLLJ2iwHd7pt1i7Z7sz6/LidJO/lq38NiepnLZHO/nkTliq91p+Yon3dbo7kzgFNyd63G5fDIS2q9uqYJX8GRDk4uwm16fSTtgz7Bzz+fxsvAm3e799TytJxoFvpjkfS1kQnjIYEnI3kvclbtVQxXEF3O59EZLkNHAP6j1xdkMgmHgBLdoZgXl/V4W0x65mCtRbgYzds+Sm/TYUbzGC326nttn5ozHB8/thpP7a0xWwbN13sTn2mJ5dAt+D/NxuCwPretAF+HUrQ1prRfOzkmvj+1YdDYRGTwt3/fbYLAKfDZ6xON5ue00vY0XJYsgn/Xs+7N/J4vycBqQznPuC4ecX+4BdY75YpTHOQ4nvaEXex1xGabOvDtX4bjw0SJhA4qiw6Z9lJupm/jeIpWdnnfSi0erN5ObtdqcOdpt791VexL18bOHH+v8xcb3Asfe+ngW+kBLDFfhtd1cl7tx76rycJodIgFfTdDfdrv9TbrPbLwcL61Vvw01nsT2QIN2dniu4040XOVrvl30mrfp7GE6p7REWWGpI7UiXo72buvm2Qy48W170lMC3e4Jp2BcmsE8tU5uz90OLvjRii/mrcy6l1WzzQ5gbqJSypgmvr7Jw4MM6WN5ed5QdDjPn8PzcSBHr25rZr+aJxC2o34SnebT3ngW1VR8F4O7nQ7v80F/3+90HpfVqb8QZecKLkNa9I7m6zXsRYvahAqP8kEuu7eguA4mtRtkhZXdBtLLarXbZC8689oeMLkd9J1N10f7k92ZJb7Z98oAX3u1gULKdRHbtvDw0hm8fNy18xlYhq9zaBGwWx34PszjXA/awSSk6+EypaMcvV5FH4+fdpI8iN99TR4h3upF7SAP28hxDzXPajd35vO07Ap3IntElLE7WFjlWpJ0C/Di2oeTYpl3vA2WR3TnwRRfJXRGK52yVdO0wD0wn0VTzhJ1ic6Domgf2tNj0TZ3h+Sadk88TlbzJNnwln8WNztBajc0r8tNkYpjML3UgNPejrz2uFxFRbt49OdyOp8VgbPWLX/hoLTdDG63jruaWOn1InC50j2wkGrcGvuvQ/e+XQ04nm13fqj8OattrkGcrgbH9m05fkZBuoN9Pk+lqb3Qv65J39uzl19rbmcSxgyXbGYP4hdR19Q8mwq6kVl4tzIk8Uu/7HvN9MSrlrSY6epMAVGS8FHbtqfOlD7v5s6ez6P4vPW2V/goeZd09z5DvFmzT4fBfb8OXqlfXgonFgH0rEEoDl1zMpyDk+mL7YU8zGkx6oaQbPY2cc6bRdeHxSt0W+5ebDsArla3Tjw44jCOg/YIx8NjX26nO50ui/60XF/b0aJXHHYnL39uw/3seih2erK+mvtpRL3FMQzsx8OzJrFlp8hRsO0ENdN1m+1XtFW3YpL4GD5oJkP2WjR3eteP4MNUCN9r9MRSa6ZDfQ+nboq46kzs+34HL8/RPb6dw96sdbgdp+3Jen2fuGNrvk/OQ2tKrp2F7o+n5/YlmdVSx3Jb6fiyPjYxCGNnvVLpbDZazHW2ky8sOq/uTqZhOCBD1lm3nvuXgpSXE3O7yUWtjB8S7s6X2sKJ4RHOHxc/nB7RyXPuKvRkyxJq4KZFJ6Ozg//au+fzDi86aFS0HtOenaRmjEhb2rNeO0prI0XPeNSZjoJuQF77PRu0iYb5ZjPbrx6ytp/VBi7bJcHWH8WipPR46e/6a6DXJ2UfzX3erqkuuYTdoHU+0fu8eTUPs/UmpPNkM0EL5oWT4cokpAkPzVEiY+9sPjYzHDTjKSNLPAHNBcuThPj7FaydT0dQFtRejWlwPJprUVzDTVEk2+O8P8jAeGr15C4qZsPz1vZVFl+6ZnoeRP0zuJo7mK88vQ03pQanYScbqOPuilZu4i5JdO6Met6QubSvZ4P29tDM3W47yLg1W83sXq32aF8UztrWgnqZutwH4zRy3b1ZG9Bms9kxTfPwPL0C2m02m8aXuhHGNx0XSfY03n77bJzDWBlvxlrLTBdG3Yj5Recpf7cN2Yd5/rOzljzNCx43fB3rjBdaffrw2jedfbViN1DZxqQyVUauZaaLP7pT7hCpGbEgFgx7GCqEqSTAM+pGGVYOWAFLK6G8hoeR10BI0gYTntNQShAMkOUJp3qBF8a+ztIsjCvPqxjzHAyFQySnAFhG3fhe4IfbqxsqC73q3pVOeZgZX+rfTff6W5WVq87/ebLIdf6Os/7LiBGGjiYWoQhg4DAHSKktJJwfiKVgEijYcGzpNZB0RINBgBuAcQ2VLTiwoVH/E2JNZGXEqWUxW2NYjSK/gvh/yYz+tRrCH1PBHyVBGbcUtCmi3HYYoBgQwqGwvxPEKBcWB3aDCskaCCDZoFSiBieqmlQ4xHY1ZP0sCaa551kWklRQBKxqlvknBfxk7Ou/ooR/0n0iTlr+pHtGIbURwI4GxBbcc6CwgOKVc//QvYWxEoiCBnQwaCDMUYMS7jUEQx5igEPiVRh+Bglt27IFUp4ABENa7aJ/Avl1M/6CzP8dOA0RU8hWGltAEywthwhMKf/eQUsD4QCGGw6RpIGYAg2hoGwQirjgCFLo/Oem1lwRxIHjaaY1hhVVfw/uXw7O/w6f1A7i0uMORUhgwRlGEnBNvuPTEAoCPNwQFMIG0o5uUGGxBsTU9jiBWnnVhPxz8xioBnXCGBHKFrRa7e/xLarva17ouHCTqLzodsTDy68JVfGi6sRf78n/VKqQ2JEQehQTDRUiFBJhE/njewUYAJYjSYPaEjWQw2SDEkYagGnHVh7zPFgJ8WewBEDblgxJqLUnrKrbfwH22+eJp2mVAXwduzu6yiwuOq521P+4eIGEADgWE9RTjFvQpkppbFcVfuxMTB3b9hhvaIDsBrIYbFCLqoakXBIMBZNOdfPPeAGRyuE2wh5hBFpVHPVnvL/XjSDMiyR7vidAub6WOq7OXvAjpmlVsck8rY7aJPvIWGTyHmd9kKIrWcmAZ4VbCaQKMAzwyfpUnYAfCcDqR0iSB9zGzhumUgltMYltqSgCWjsKKW5TRoEDFYFQKqQA0Q6yiOPZ1IZaaA9BpIRHkDLqRqCjy0rfwvz9jXbdKML3omzLdhrAbkCwsegbxm+2dTTqVYGxr6vTvQrUPt14VOr800XneZXKfL/+DjbTeRiFFRGfiirQqs7pH9RY/8eoAX9PDWB/oOYd+gfeShY6+plezbMorDKy3z7/kYzq3lzzaKwrmThFwO4rM1VzOrwv3EzWstuWPad6ODuUp2tzIm9ry5fpetX8L+PLl//33wEAAP//rr0Dz18VAAA=
kind: Secret
metadata:
  annotations:
    capstan.dev/uid: 4558460f-6684-4633-bafa-440a32f73991
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    capstan.dev/record: addon
  name: capstan.addon.release-0-2-0.web
  namespace: capstan-system
  resourceVersion: "366"
  uid: 4558460f-6684-4633-bafa-440a32f73991
type: capstan.dev/addon-record
---
apiVersion: v1
data:
  record: H4sIAAAAAAAE/5RYbW8jt/F///8U8+cVyDlYrWRLlnUshOAuTgEj6cGwr80L0T1Q3JHEajXckFw5qk797MVwdyU5F/fhXtyuyOHMb36cp/VeLJzf6CjkZSY8GucLIfdijTshBWF8dn4tMhHQW10KOcyEeyb0QooJ6pvh+N24p83opjca4Lveu9F80tODyWB4eX0zvrlBkQmPutgJGX2NmfC4tcE6CkLuxWg+nN/MR8PJ2CyuJ8ZcXw3weq4nQu6FLYQUo/lwfjMfDSdjs7ieGHN9NcDruZ6ITFTebW2BXkixrufoCSMGkYmFLTEIuReWIi69jpibGoUUlTZrvUSovNvaAr0iRW/uKOLS64gS9opUtCThsyIVS4zwgMGVW/QwBUu5cbSwy7ygoEjFEiO8v7+DKVjKjaOFXea6so/ot+gVKVKxxAi3Hx/vEX2AKcwUqajiXpGKKqpIeoOh0gYfsUQTnZew0dGsftJzLIMEJdb1HD1hxJBb199g1IWOOie9QSUkPGBw5RZ9TnqDodIGFamoooqVKx6xRBOdl7DR0ax+0nMsg4SZXcADBldu0ecBSzTRefj/KXz+8hn2DxhcuUWfByzRROcPGeyVWE9CT1eVEhKUWNdz7BUUlDg8zQZPilRU8ZApUlHFhfPgNS0RLMEDBldu0efGFj7A3lYfSmfWEowtvASvaYmHTJGKT4oUqdjvw6cVwry2ZexZggrRhwzmOyisRxOtoxw+rdB6qJyPAXRVlTuIDjT4ukSIKx1habcYgBxhrkjFEiN8qG0ZLcEU9ooYp6WlxxAk7JtLUfH246OEfYXog4Tb9tYyqJyPQcLs6dAJvr+/e0S/RX8Sny2cB69piWAJ3t/f5cHV3uD3d7cPAfa2+lA6s5ZgbOFlI3h4+lp3awL/R2hsnNjwQ3evCTTwesXrMyX+cnuvRAZKfPr+Xokn2LOIBMqg8i4640oJ1eH3newcV7FlJ1l84a6xhX/V0bPzLZmMLCFmqtLi7wJq0R6OGlqC0oP/IxVZVeVKa3bsqaXc4y81hpinRYuhu2FXRwlu/nc0fJ9v0/YubxY+6g1enMWCruxf0QfrSILqSqClZb6ehNy6/vZSCTbOkbS2VEho/inxsSmX9wnRSahLXQl70huULeQz8xnwRqi0Qclu6KJwlB/X2NtkLlRo+HjxStFo/QpYoonOdyjtott5tnHl6viTnmN5zPtOTL2q/4dfK04Y64izYb/GHaNg3l9ozMBV6HV0npm7dRg+uvjDrzZE9fU9nqyxnk+7Cln3CWqbpCeU4q5JWyUOGZzkmoQ5E/shZVBrkRri+n14T4CbKu6gtCGCDVDiIoKrYwY6QFwhvL+/g4Cc3BCi8xjAxrzTwKFWWI8mWkcZBFukdN+3MNnhhXcbzrMGEa9Ep8Tx8o6QZ0c9Ty3szohdQInUhueZ2AWoejAYIgy6gGa3mmh4e9R2IdvkrMuErYmGMzXnh1VnjKWbNDy3kvJSwmmT3WjJZNt20e5xyZwNnvJ5bctoqXXopaWmX/5I7plgCh8ayTNcs8bMb1QdE5/tHeEmLXmSPcf7li/kQjZGmm1G3J7lZ8ttY4pL0QVMpzBIzF6Nmd+rcWK/tdCI8HrDe1o4GuDdFwb4x3/Dz3QKn798xU8HPxVHdo7rWQOVWfktnYkN3km19xXOk9Mvm8/xyDlUlksKU+gh+hx/NVjFc3qPepot2WhqfrDnrZLm+dUCRz7r5UbxCgF88ljvXqluSpxGPS7EXV1NhVKJFtRRy7/3sauR516+Pjgl+N2Rr/z7zcKpZbFXZ5unjXYxPQ6KDopEdpxpc1PjKxOr3XDkNW0pNRgyjqLXJqYupETTnIyu9NyWNu4kNMI8xvOBAoPxtuIixgXqx+OMCefNy2LI4HllzSoVRlPWIaL/JkD7QQBVWS8tAdLCeYOBNSvaWDrpO2uhl/lw0EisHLmaR6yZEkFvkFtv6npcNpVoa2nzo6mizXtqK1QEJbgo0JvvHQ/jbc/u9+HnFXqEyhXhG57e4JcaPXd/7b3dNoNgQad57xgiEr5tgqoXdiHiRgn4AtN/KvG3me79Y9B79/R21mvf9oNsfHno1i+++0PjEl9xvw+fVggFLnRdpt6ynqSZWQJHbK+g0PaRLoS+k/AmNeHQfCwo1vGn2scVetBFwd2W7yDUZsXtSQO5AnulM7oEo80Kv+lUclJx58zz/A2PnMwQT2tcoSR8O7sePsEXmL25dz5mwFL8lqQ4/CiZZvhn7c8GIBdBM6UZBAeOyh3YGE7YwGiCYGnJvSb10Rx+bqYLjplNkua0YWWadt3JRISu7HGKZgRHDEhF5SzFAG7BaoDFrDly22c+PWHERpH6j+6PRsMMxqPRqyx0N9jEEPtodFkGiA6ecb5ybh3AuA0Ct/eEXsWzAV/CS+abbOYYvbt9kBCit7RMbeRqzOmT393zjqJ0DTztxW636TXTy/RyNU6PoZmOr6+H1xwmTZh5ZEbJxRUrjg4shajLMlf05q55bRPDdl+zbeuzlJuUOPmR/1SSu07YXkWalZ+1J0tLdq9hSEUlNIGuKogrHWGjd4modEtnoXNcP7tzcJSITTH5RwgY+cNjawv0jxj5cyzkZxf7+yCVyBokXehy0Txkgqcg/ovFRpNe4gYpCin+nH4UZ0VVyLPuIQ6HQyZM7X0jPpq/8peITLRJzRa0iXbLlflV8UMm6oA+sLTHEnXA3qB31Rv0n3Eu5P5wOBz+718BAAD//70j97xyEQAA
kind: Secret
metadata:
  annotations:
    capstan.dev/uid: 90e18b4c-bb24-4380-82be-3ddf6eb787d9
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    capstan.dev/record: capability
  name: capstan.capability.network
  namespace: capstan-system
  resourceVersion: "361"
  uid: 90e18b4c-bb24-4380-82be-3ddf6eb787d9
type: capstan.dev/capability-record
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: capstan-tenant
  namespace: release-0-2-0
  resourceVersion: "328"
  uid: dff427c7-20c9-4540-a235-139a4031c3a6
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
  creationTimestamp: "2026-12-31T08:55:19Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: capstan
  name: web-6df3de85ee
  namespace: release-0-2-0
  resourceVersion: "332"
  uid: 98ab0a12-8bc9-414c-88c4-a7d97d6a352c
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
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "333"
  uid: 055db481-3651-45a4-87af-b94f491a37f3
---
apiVersion: v1
data:
  values.yaml: 'message: one'
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-31T08:55:19Z"
  name: settings
  namespace: release-0-2-0
  resourceVersion: "318"
  uid: 935bad07-4c78-4a24-ae1e-e25e402803ed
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
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "363"
  uid: e33b71f5-b833-4e6e-8b09-3582fa73edfd
---
apiVersion: v1
data:
  format: MQ==
  password.session: dlNPRDhoUHBRSlBiVUMxVWxoUGh5SHZONHowYllEMEU=
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: capstan-generated.web
  namespace: release-0-2-0
  resourceVersion: "330"
  uid: d10edbdf-f54f-44c8-9bf6-ddb75140fb61
type: Opaque
---
apiVersion: v1
data:
  key: dlNPRDhoUHBRSlBiVUMxVWxoUGh5SHZONHowYllEMEU=
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: session
  namespace: release-0-2-0
  resourceVersion: "331"
  uid: dcb9c1d3-62cf-4c6b-9315-19ae3d2ba123
type: Opaque
---
apiVersion: v1
data:
  capstan-bundle-v1: Lzv3CiRGTTYBPZGdRA7IeQVKnfVvh6wp1OC0CyEmInBqD3IvGgU/k4VbYP5PmWdpjOs6DnuoxMCXg8EdVnvE2SSEqyDk0OKcX5Dj9UAI1CHLSqqOzdge7PcWy7kzU55O994eYpLWgh/pADHYb/u9R1Z1aJd+AxBKnCFXejfF3HU5f17FwQ8CsY57+MLef4Z9gVXFdbAeFwqm+KRcBaBIbMFy2SXyQOmmNT9CAMblZTPu99X8zdtjLuMZswSYOCETCXows9nGbMOIzrLJDqknz9Bj5OJDmUnLmxWlVuB0vvRh6tVQCBcEV/j54YdGUBFzedyUWuZ0GFYTZ8/IF636fy1oSziHXk6LpgrqpHTWT5j69VNSFzHd+8Lvl2IIj07iNyivomE5sOhsSxFo3fLIaKddJ0C1g6MyLvvZSoRwq1Soni3yhKg3wAZ/zpmh8sbnp68T/Hd3MAy8iG5mUniqVmePwTvNSxUUlSHJqFQHdQlm28mutTGinOhy3URA3bxptn1vMPxVgpvg3Bzy0Kg1Fk5rPvF62koQJWqOXXrOGUaz+Rg1qoL449BqoDIu1NO+Wv4ktkxzz/UnkC2Jp1ISu92xfFIRsjbx1y7LkEwEa2bnFol94VW6xJuTROKdceWnmz5ap9W+mVtDT3QOUIO5dySzLbuaV68IuWN88M/3iX7bPp3O9Ovkn3W8eX/8heSWVeGAEOkm9n+oWxCchuN74D9jh2fHsx5SHHmjFtRcVeqm/q6z7H92Gs/lMHzeOytW3BSVnPmF4v3CkK7NUVO8S36fpgTl6R+YeTDxommUMRNxPfXEE46gpGAR1+0lc7y2gEx/c7WBME0I6WgHShO7POizh+YBmwHuiqySEYsQbxP3xSkEN6A52BDPwPsG4OrmqIdvvWuml07AfDv5f6Z0FtbjPvQJJgbj56K0WVWjH9I5OXAxDyxXbu5sLqR6ddl5s7yI2caKDM0pb0240ugDc/qvCxg7RCVMRCJC/mluoyp+AnTnxIw2mE60yAEWUmrOmhO6CDrNNx6QaalcEr/pqo8WlEQ0zup3tIQLAIlObWGFCcOWPdA8wOKTUnRHrEPPAuON3i2i3MWNcmqwCHLprin0FgNJkpxNHhkqfEVAYmFsR3G2ZFZJU2JZNWm/KRVDthqNqF5Mu6bZ+WXyrDjjhZSeeEYcX1IUWp2+5nFSPlADkw4Kb5ubhgIUjQurpahgGx72fPHO2ThqeVWgg7hoeEgv8j032EkbLn29Q6ZGrL13hE1rFiBpSgOYDeDJWyyhAyAxvBdUctWW+ufoBWBR+YaCHGTFHu8cgE4iUh8wJjiL5lphEIe31jwmbwWRM321tWCTdMVCWSyYq5Qwzq5m7kuNyKxDBFqzCdeDsLZX47blfOT10rI6QYr/kGGHiY8/XxYbndI9P8RnvVrcXumY8BeaNM8fyzNEuzkbkK7gf8P6EwO3ldqccR6cAhPJ/gNop2BpXPR+PBChCBJE+qBAPucsRlYM2mMqZt4NdifOHkUPbNtX04XBWXRYMx/ScNzCmOl8ecMO5GGOb5iGI88m05l+2KF/YiDCOG+BYxcho93ca96PnECqKxYcA3hyoPLtFFfelNzdWvOZ/3inKygTvfBcE1Ct8+2ITtdQkuanEPjt+chE4ODJIYgpor5rAV5V9zYl11SiCliBNpOXR1m7/IckchSbvMd49EVWmmc1mzYT+cWeJpyXMepw9VYVxeeq9HJ86vkGXMW3yL4i4IzJObFcFSyAqIitZX4zAGO+W8d95aOMJhXQOIr/Xs3VQB634PXYMXOC1mAV0dzohFRE0gAe10StJTok05Kk4uhAeT03o0Rnj1vDdSYiIiIg4tKsVpEu37f9ZetkaDcFpNviioyzvNNvxFxczjNtE5c14Z/ejRQ0GWBdUwViDLH9f1MqATbzc0JeEJ1fofG9ewOQ4rJCLb3uOZ5n+yUa+8ncXBy3nwS1umXJAFZv8c8Kxk0EsY1MZi0JwABTA95htr0+d8qvsc4Rb5O7a9oqlgw=
  release: SDRzSUVBQUFBQUFFLzJOaGNITjBZVzR2TVFDTXlrR0t3akFVQnVDcmhIODFBdzJUWnVnd1p1Y1pkT1ZHWXQ5ZkNJU2s1cVdJRk8vdUZkeC9PMUpaS3NLT0pUWHRWK0dhNjVPQ0FPLzhueDI5L1IzUDdqOU1VeGdQRnd6SThTTW0xTG1sdGFkYUVIRGlmV09aYVp6NVNrVjd6UG5iMU1VY1JXb3hqWmxSYVozMTF2MDhlTU1BN2JGdmlnRGRWamFsVVBCNkJ3QUEvLytBNjZVa3JnQUFBQitMQ0FBQUFBQUFCUCswVk1GdTR6WVEvWlVCZTVWc2E0RUNDd0o3V0d5U1hwbzJpTk1VUVZVRVkycGlFeUdITEVuSk5RTC9lMEhKa21NM1RYdEllUXJqTjA5djNqeE9JUmd0Q1NtMnRCTERKWHBVK1QrQkRHR2tjbEYrS2hlaUVCMkZxQjBMV1JWQ2JUQWtJVitFcFlRTkpzeC9INWpRKzlkb1VjMFdzMXlQWHQrUEZLTDdKUGFGNk5DMEZIT3R0cmpPSDZVLzBYcERNK1hzSEwyWGxTaUVwUmlIWHpka2pCT0Y4Szc1eXV3U0p1MDQxKzhMRWNnYnJUQUtXZTMzaFZDT24vUTZVeC9MSFZQK3FrSWZFL0tqd1IyRitOaFZRdjcySWx6UWE4MUNIa1JkQldmaFcwOXlqUjRpcGFSNUhYTm5rK2d6NXYzdmhiREkrb2xpRWxLVVpWbnpkN0IwYlZBa0FiMmZKN0xlWUtJNGp4UTZyUWlWY2kybjJRNnRxZm5va0lTdXFobmI1S3hyT1MwSDlGZlZvKy9jTTdHRUp6U1JhbjdXM0VnNFJkUTh6a1hXRElBOGVkWGZBUTRXekJycTVqNjRSQ3BSSTZFV0tiUlVpMXdFc0NGalozRXpEeFJkN3FIMHptaTFrL0JNNURNa0QxekNsbGJqcFkrT2hKUGsxUHl1RVI1ajNMclF6TjYySUdlcjF6emlKUHh5c2JtOHZqVDZ3VjVGZGZmdy9aSnY5WEw5NWN2UkNoWG8zSUtQa0RwRXlxTC9ONjJIWEVod1BBMW9pdExaYkQ1Q1dPZE1hK2tmVkEzNXVNa3ZMeWJpZE4rRHZ4blU5a3pLL3h1VFBNbWFvVy80N1p4RVQ2cWZOU3BGTVY2N2hvYThsbkJMMlB3YWRLS2ZXVkZtR1RNNUFBQUMvZEZTVE9NVklDWVhjRTA1MDlVUE9rZjYzUmcyNUkzYldlSzMzaUo2SCtmNVFRNWVYa3pZTXdQLzR5eW5Qc05oWlVtb2NrK1JES25rUXU4QmdNV2tOai9paXN5eHE3d1N4d2VYRHN0a2hOT3dpUTlYQUhOYUNpZkZ3M205QnJCcEhFL2tBSlBLZkpUamhKb3BIS1dVME85c0NYOWIyYm1YNFF5R29PKzN4WEM4QzYrbUJGQWV1VzljU0JJK0x6NHZqZ3hEWGlSc1VwcEk0c2syL0FrdFNkalNxbWF4L3lzQUFQLy9xdTREWHM4R0FBQT0=
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T08:55:20Z"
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
  uid: c0889b06-1a03-491a-aa6c-321fc23c6a38
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUVBQUFBQUFFLzJOaGNITjBZVzR2TVFDRXlrMEtBaUVVQi9DcnlIOVZNSklhRStXdU05U3FUZGk4TnlHSW1oL0VNSFQzNkFUdGZ5dDhuQlBzaXRtWDJ1N0VPYVNGQ1JaR21ZUFVSdTcxVlIzdE9GcDl1bUZBY0grWVVUOUdYS2ZpYy9NcHd1TENyODV4WXFIRnB1ZG5jY1Jia1daeEprcFJGQTdzS2tzbGpWUzdOejh3b0RiWGVvVUZjUTVwWWNMbkd3QUEvLzhmeHZGY3JBQUFBQitMQ0FBQUFBQUFCUCswVkYyUDNUUVEvU3NqODVya2ZqeFZsdnBRTFNvU29xV2lzQWdJcXVZNnN6ZlcybU5qTzdrc1ZmNDdjajczTGt2aG9mWFRldStaa3pObmpxY1FqSmFFRkJjNmlla1NQYXI4bjBDR01GSzVMNC9sWGhTaXB4QzFZeUdQaFZBdGhpVGtSMkVwWVlNSjg5OHpFM3IvR0MwTzFiN0s5ZWoxN1VJaCtxTVlDdEdqNlNqbVdtM3huRDlLZjZMMWhpcmw3QTY5bHdkUkNFc3hUcisyWkl3VGhmQ3VlY1hzRWlidE9OY1BoUWpralZZWWhUd01ReUdVNHp0OXp0UmJlYnE0L0ZXRlBpYmtEd1lmS01RUC9VSEkzejRLRi9SWnM1Q3pxTmZCV2JnWlNkNmdoMGdwYVQ3SDNOa3FlbU4yVEdJWWlrY3MwWk9xWnVqalJyZWFVYzN3ZXlFc3NyNmptSVFVWlZuVy9CVzhkMTFRSkFHOTN5V3kzbUNpdUlzVWVxMElsWElkcCtvQnJhbDVjMVZDZjZnWnUrU3M2emk5bjlDdjFJaiswZDBUUzdoREU2bm1lODJOaEd0RXpjc3NaYzBBeUt1LzR4MWd0cTFxcU4vNTRCS3BSSTJFV3FUUVVTMXlFVUJMeGxheDNRV0tMdmRRZW1lMGVwQndUK1F6SklkRXdvVk95MldNbTRTcnROWDhTU004eG5oeG9hbWV0eURuY2RTODRDVDh1amVzL3ZxMlBmMTBPWjVldjczNXhiYkgyL1BMbDVzVkt0QlRDejZIMUNtR0Z2MS9hWjF6SVNGZDNLSnFqZCtUMlh3T1liMHpuYVYvVVRYbDQxMStyVEVScDlzUmZHTlEyeWRTdm14TThpUnJockhoNTNPU245azRhMVNLWW56akdwcnlXc0lQaE0zUFFTZjZuaFZsbGlXVEV3QWcwQjhkeGJSY0FXSnlBYytVTTMzNFJ1ZElmektHRFhuakhpenhjMjhSdlkrNy9DQW5MNzllc1U4TS9KK3pYUHNNODVxVGNNZzlSVEtra2d1akJ3QVdrMnEvd3hPWnJhdThScGNIbCtabHNzQnAydDd6RmNCY2w4SlY4WFRVdEQzSE5ZQk40M2dsQjFoVjVxTWNKOVJNWVpOU3dyam5KZnhqemVkZXBqTVpnbjdjRnRQeExqeWFFa0M1Y2I5eklVbDRzWCt4M3hpbXZFaG9VMXBKNHRVMmZJdVdKRnpvVkxNWS9nNEFBUC8vZ25Sc0h3TUhBQUE9
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T08:55:20Z"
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
  uid: e509cf8c-5b0b-418c-9404-780048957675
type: helm.sh/release.v1
---
apiVersion: v1
data:
  password: Z0lnczJhbUw2bFNCYmh2Vg==
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:55:19Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "362"
  uid: 0e1b6195-67c7-49d1-bd3c-784aba438361
type: Opaque
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    capstan.dev/owner: release-0-2-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-2-0
  creationTimestamp: "2026-12-31T08:55:19Z"
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    app.kubernetes.io/managed-by: Helm
  name: data
  namespace: release-0-2-0
  resourceVersion: "338"
  uid: 191106c7-82c4-469c-8797-19e62df9ff3f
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
  creationTimestamp: "2026-12-31T08:55:19Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-2-0
  resourceVersion: "352"
  uid: 58622f9a-e142-4093-808d-c8ac753b9c61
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
