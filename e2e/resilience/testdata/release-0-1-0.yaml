apiVersion: capstan.dev/v1alpha1
kind: CapabilityProvider
metadata:
  annotations:
    capstan.dev/builtin: 6e09ac75099238838e09a078
  creationTimestamp: "2026-12-25T08:27:42Z"
  generation: 1
  name: network.kubernetes
  resourceVersion: "271"
  uid: 9b277cb5-ec95-4003-a86d-bf55541ef709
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
      in.addon.namespace}\n\t\t\tspec: podSelector: matchLabels: policy.selector\n\t\t\tspec:
      policyTypes: [if policy.ingress != _|_ {\"Ingress\"}, if policy.egress != _|_
      {\"Egress\"}]\n\n\t\t\t// An empty list is left out, as the API server stores
      it.\n\t\t\tfor direction, side in {ingress: \"from\", egress: \"to\"}\n\t\t\tif
      policy[direction] != _|_\n\t\t\tif len(policy[direction]) > 0 {\n\t\t\t\tspec:
      (direction): [for rule in policy[direction] {\n\t\t\t\t\tif len(rule.ports)
      > 0 {ports: rule.ports}\n\n\t\t\t\t\tif rule.peers[0].builtin != _|_ {\n\t\t\t\t\t\tlet
      Known = Builtin[direction][rule.peers[0].builtin]\n\t\t\t\t\t\tif len(Known.peers)
      > 0 {(side): Known.peers}\n\t\t\t\t\t\tif len(rule.ports) == 0 && len(Known.ports)
      > 0 {ports: Known.ports}\n\t\t\t\t\t}\n\n\t\t\t\t\tif rule.peers[0].builtin
      == _|_ {\n\t\t\t\t\t\t(side): [for peer in rule.peers {\n\t\t\t\t\t\t\tif peer.cidr
      != _|_ {\n\t\t\t\t\t\t\t\tipBlock: cidr: peer.cidr\n\t\t\t\t\t\t\t\tif len(peer.except)
      > 0 {ipBlock: except: peer.except}\n\t\t\t\t\t\t\t}\n\t\t\t\t\t\t\tif peer.cidr
      == _|_ {\n\t\t\t\t\t\t\t\tnamespaceSelector: matchLabels: \"kubernetes.io/metadata.name\":
      peer.namespace\n\t\t\t\t\t\t\t\tif len(peer.selector) > 0 {podSelector: matchLabels:
      peer.selector}\n\t\t\t\t\t\t\t}\n\t\t\t\t\t\t}]\n\t\t\t\t\t}\n\t\t\t\t}]\n\t\t\t}\n\t\t}\n\t}\n}\n"
    provider.cue: "package provider\n\nimport \"net\"\n\ncontract:    \"v1\"\ncapability:
      \ \"network\"\ndescription: \"Kubernetes NetworkPolicies, which the cluster's
      network plugin enforces\"\n\nhonours: [\"sameNamespace\", \"ingress\", \"egress\"]\n\n#Config:
      {\n\t// Where pods' DNS queries arrive.\n\tdns: {\n\t\tnamespace: *\"kube-system\"
      | =~\"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$\"\n\n\t\t// The default is k8s-app:
      kube-dns.\n\t\tselector?: #Labels\n\n\t\t// Further addresses, such as a node-local
      cache's.\n\t\tcidrs: [...#CIDR]\n\t\tports: *[53] | [#Port, ...#Port]\n\t}\n\n\t//
      The API server is not a pod, so only its addresses can single it out. Without
      them its peer is any address.\n\tapiServer: {\n\t\t// The endpoints of the Service
      default/kubernetes.\n\t\tcidrs: [...#CIDR]\n\t\tports: *[443, 6443] | [#Port,
      ...#Port]\n\n\t\t// Where its calls to webhooks come from.\n\t\tsourceCIDRs:
      [...#CIDR]\n\t}\n}\n\n#CIDR: string & net.IPCIDR\n#Port: int & >=1 & <=65535\n\n//
      There is nothing to install.\n#Install: {\n\tin: _\n\tif len(in.config.apiServer.cidrs)
      == 0 {\n\t\tout: warnings: [\n\t\t\t\"an app that may call the API server may
      call any address on its ports; set providerSettings.kubernetes.config.apiServer.cidrs\",\n\t\t]\n\t}\n}\n"
---
apiVersion: capstan.dev/v1alpha1
kind: NetworkIsolation
metadata:
  creationTimestamp: "2026-12-25T08:27:42Z"
  finalizers:
  - capstan.dev/finalizer
  generation: 1
  name: default
  resourceVersion: "284"
  uid: 12b1c83d-2328-4456-ad87-7dac34cf9329
spec:
  provider: kubernetes
---
apiVersion: capstan.dev/v1alpha1
kind: Addon
metadata:
  creationTimestamp: "2026-12-25T08:27:42Z"
  finalizers:
  - capstan.dev/finalizer
  generation: 2
  name: web
  namespace: release-0-1-0
  resourceVersion: "326"
  uid: 451dd47a-12be-4bd0-bac7-e661f78f70ef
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
  record: H4sIAAAAAAAE/9SYybKjuLaG5/cxNLUpqwMJz9z3fb9PnIE6bGw6A8ZNxn73G+ydWVl5qipPVsSdXM8MCK1P65fWv/gCvDgNRQ7qqApSo+JUg/oXEInQZIlQBtRBagIjMmNBC1kQVD/ugTq4GwnKIUF5cyrC79dykR5NXl76u1eoOEz8wHxMlSVGgTqgjEJJJMMMckIMVoQwm7sUVEESiNyL0xDUASdKUIQl4tBRjlaICE09xkAVpEboDNT/9QVc/EiDOmjFkecfJyL5GvPfBVOygjrITJ770TEDVaD9o8lyUAdScqlcoW3occdW2NZYQsM1eP/3exVokwTx85Pi9yEcC66N7RiJIMNGKs9lklD8fa3a396ONKO2K6FxbMfzENXccaDkJXJ8ywM/MmUq/Cg3x1Tkfhxln3jmCeogMvk9Ti+gCrJc5LesfDRJ48LXJgV1cLlJk0YmNyVP+USJ2EiSwDcavJd5u978tIw9T2+m/F/4mR9HoA4cZKAjiFaIIceBHoOIUM/W4P3fVRD4nlFPFZhyPqF1OeILSG+B+QwuFLk6lfcun0lYmbTwlWkoFd+ivJxZm8B8RDNLk5OIyqV8f6+CRKhLGQ7o02zQ+Px1amy5W+9qctZsuczhA/t6p5eze9nBxnzpXZtsx2Tegao76Myn7QDvupPLCg1nxUFWKngQ4w3F/lt2g+HcH6z3xWufF7dGr99Kgv6oLe6P9mYzab7Cxas7O9FpNgyOOEp72cu90BBOWrXh1W5MNr1pK1u2wvZucRykuktFe7G9RHK1XhzHZjuw14s3hszbYZ5F64GJJ7C/nzycdPwQjcVw1n0Mx5XJw+PYObL74Tz2D4d1Gh6fdB8TpxcObpXDlCzNcB3M1/3MlefYx8+BWXNtF/PbdVq0e4qxQjqH10G7jcVlcNs0vHjQjm5s3Lk3FuNz47w64c5r9DTU3o23p3XcPO6nu6tpJ3nr9Xa8nJt95wlb50IFLW+C/VG72UlhUUSol2yel0ED0et+N0wbx7OQr+m+GwZmPVnY/a1eDNLEv14iTHX7ZXrFtTj0EtynYdx+ZGEXdVvQ3lXU6ODOzm9s/Njn4fn17A3m+9adz/e9A1ogHuY79uiSMKzV5q033Bm4a9WeFH4nYl0laefQR90O1/jiu6P7KDmvtu2gtkhX635gv9b7ig795XU0205MB51GY9Fq3J675S3K2res8zbsdwU5D2fRWF3n0JlnldmmM4Poeb27re1JPBZjp+O68D6MZ7Mw3438Nm/WCs/JJk+GK5P4dSiGyXS9ORxIUNlOI1QJHcj3SVSzHbUZ9zI6a+09Wmv4eO09fEay7qOI8srUHto6TOyg1xnK6ZyNVwE73DP7Ekw6zuzaufDtpbJvv9TO7jeXrU6xnbBwpeKaV5xXzf5edaO32Xj1PDS86cYcLoXh8XY19qI5LTbDOcydRpsfEMqIWV1PqQrf1q1z5yRpkHaXRWW2fYTpujJ8hcdHAUfpaxxfGqi7q43To/s66/llsuIjf9GszAbH4aDrFZCETm/UaUXSrxwvjXSBVq0nd/cErdo4aE53K/l23uDn3ekOuuSeb8Sy8sT3ZbeYtSe3Rbs7WuLLa7M6H2fHxdh9Wz2TYpuHj7sXXlthv32knXH/nC/JKBj6oyJ8tS61OEJxMW2wztbebrNDz1bPxWDDh3QS3R5+PJsv82c+Kxqo5nkEs6QyttWytpZT7gZXxZm+3tMpmdfO3ROZ8uHarjl7u+KS/dMRl+X9LUJHE52buwSOR+24M332Qqj9Me3d88taLfmtsoWnt7w7v7Lket7Lc1E7bruquanMFkJqviyO41fASaU97AYYF9EtSeaq8UjzIjL0ETXPpDkatbdB04kb4xyR8dbNI8gOcWPpHq6jUT9tT9KRbjYbKr+eLvZ5Mb3Cbad7Nr0wv/inuJ0sYhh2x1O1n7Io3LzZ5zBtaTrNXs/5EM6h89pHd94Zdmoi66HzxufO0+4Xq/4k2q0pxBNncolerhgfVVbrHdEjJxlb1ya10fBwHnTHp5fzuKybj4Ea9PRrPS/Y08zSTIhhL4fROhbTBZkW/tvUm6bieUSDpg87t0Fl16KbbbvxELfXbdLxavM+dxuPmExqu8GxQ90w87LBqykOkDb73uVs345nYzpustxPdOtCThOqHcm95XJG8fy1GOocRotOenEOnXl/ug6Ctkyby9lMpytaPFqFnd0gO2o9rwSDBA/kBD26nfR5ZE0ZkuV9/NabjganxzNqN3tBQjePIMRo5EZBPHobtuL0fHuKxdCvwNsKO3k60Y/1crpQsc1f260yK3Jty9NoKVryLUArhSGpkXD/SE3tHp5fZ26byZ2gfMTSeY1OG412rWbfurZAz/ai0QDvVeBHhYnyOH2C+r++gIsfaVAHK6NSk4MqiERoskQoA+ogNUHpff7TGCmRZLmIrKOJTCpyo3/7tEqFSb9W2AKVbiAuiyjIjEpN/kfTgQXSUGomhNIIc2Ij1y7LMaiCm69BHRBmXMeTrsUwJhYllFtSGmNxIZXrMsVsxEEVeH50NGmS+lEO6kC7rufYRDpMCY4QBFVwNF8DBF9NgE59r7Q9S5MIPwXv1d+91OpblKVZyn5uDDOTfXBWf5kYEulRj9tcuIRBhSnRHkXU/U4skE08m1i2kp5FNVOWS5FjcYczzCG2EUJ/IjZMedIlHEIXG5uUtur3lPyE+JjGt+S7wfKj428Xnv3mx6D6zdRMP73XPA589fw1d3k30hKuTYiLESxD+Ws1/MHs/VESnDFPSGprzohrjHAFo7bhpQH/lAR1jeRQc4tJaltUMmFJ24aWg22DlcuohgJUgedHR5MmqR+VaXaN8DwIqeKSUwRJOeNPFPCDkav+ihJ+pvtYno36Qfc2s7knKHI94iDCsHQlIY73XffQNchIBS3DhbSoo7klFYYWJlQpjjAytNxYP0ISjCGWVHsSMZtw779Aft2MvyDzfwbnQOQoJBiXru1xSVxFFaK6bAs+Myix8oRC0mLQURaFrrEEtYmlESbEcR2MVZnuH+GM0IwK5HjGNcYm5qdw/7Af+md8WhvJPYcYIjwihdDauETLUlOffFprQWyCLAE5sijUxHKpJywoCKcepNQzf+ZzkSTUY67LpMaSl23e3yt0Xp6vWW6ifBsHt9C0AuGHvyZULfJye/z1nvyzUqUj3TIjBBNpE2gUo5TZotTWJ6yNhKtd7Fo2UdqiyNiWYEZbDnc9ByrtMFSy/JhMhgjGyqWKGONJWEr5L2C/HU8iSbLvJ1LblK1oaKJyR/3fi1cZhwsHQSWYkVK5UDLIPuT2yetxz9i2cS2PlbzCaMslSFsSQ0GVkcb9WJwfeRFT2hGY2h5zGYFl9v+T999VcPKzPE6fH51vZq43E5UfJdD37rv5BHUwS8pSG6egCuJbruKPrxGfi2I0qAJ1Emm+LQVSNqwA/QZ/KytgFt9SZZbfe9/sJLDt1G2utDTQVTZWmlNkjKOpFpi7HDlEM0KUphox41DIHA9zTIw0HiVUS49RDargZIJwab411bgKcv8jKAyxYyFsYXsNeR2zOiVvH5X2Oxz8fwaH/gtcmUUThEtT+JkfR6CO39//538DAAD//xg0N/t5EgAA
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    capstan.dev/record: addon
  name: capstan.addon.release-0-1-0.web
  namespace: capstan-system
  resourceVersion: "324"
  uid: 84c88dd7-2485-45c6-acff-c01167dd4855
type: capstan.dev/addon-record
---
apiVersion: v1
data:
  record: H4sIAAAAAAAE/5RXX28buRF/76eY0gUuPqxXcmzrriyEQy5uAePaQIjT3oOoBjR3JLFakXsk166qqJ+9GJK7WiXRtdWDdpcczp/f/OWeLa3bysD4dcEcKusqxvdsgzvGmcHwYt2GFcyhrHaMB9cikT1rr63xRDm5xvFE3lTq+rvryWS8/G58fXO7vItcdMX4eYKCNc4+6wod42zTPqEzGNCzgi11jZG5NgFXTgYsVYuMs0aqjVwhdAeFEebioSPisBdGBG04fKSXGgO8R2/rZ3QwBW1KZc1Sr8rK+G7/zezhZEs2+hHdM0bWIrK4f/c4Q3QepjCnYyJEMSKIYOQWfSMVPmKNKljHYSuDWv9ZPmHtOYiBXaW2oy0GWckgSzooGO/ViwuRU5IgQmOrM0znenk857Ng+O0UPn76CPvO4H7nUMBesM33/ko2DckUUakrAoEdFvPxIok8FOm5tA6cNCsEbY5ylK6ch71ufqyt2nCgb57o0kHiYkQYjeDDGuGp1XW40gYaQq6Apx1U2qEK2pqSKLSDxrrgQTZNvYNgQYJra4SwlgFW+hk9GGuwJKbkyB+JozYwTU4mN68cep+dTt64f/fIYR8l8t5rRZLDYb44EC8ifDN7SE4+ks9PzH4zeyi9bZ3Ctw/378/ZvfiSdxaB/6dqJNyc4J3AofWG1ueC/fV+JlgBgn14OxNsAXsi4WAKyoZgla05NIevG9kZLkJGJ0rsvUzmkkPPGjo4T07j6XzUmM7Gxa8qlLU99BwyQPFBf0bEgGtsrdWOLNWmdPhLiz6UcVGj7zxu28DBPv0DVfAcXsXtXZkW3sktXg5iQTb6b+ioSnEQXSHTZlVuvo+Z+HwtGAmncNhoU3FIP8HepaI3ixodibrU5bCn5OVZ5YH4AmgjJjEnM2RVWXNMbLI2ivMNKjp+Lr+zXV1md1p2xwioD7sGyQt62VHrlA19GRDsIa0IdijgSJcic0D2xxiqVAmomCYNRyN4YwC3TdhBrX0A7aHGZQDbhgKkh7BGoMrpY6kEH6xDDzqUnbIUuH3CF+B1FcvJPqtJPlk6u6WAThrRSrCC9Sj1Ks97PousdidEL6FGk+NgQHYJoh2PbxDGXeSQWQm/Vz23yxzFsepQpYrIDtgMD4tOGFGneB9KiQnAI6u0SWZkMEm2XuY9qobz8aKM9VGbbNCppNR1fjL2hapdrnsDveZJh89YkfuirPSfsYlcykg71PcVOeSSJyFpmzTOZ+mZzydRlPOXMJ3COCL7ekL4vp5E9LOERELrCfe40Aug3RMB9PG/4DPNXW1ILEKnfqxiZBz5L6lKqHwOZ3Qe7cQidwbzaPRpd+uPnEqPlDn0EF2J/1TYhCG8PZ+0xROn9EGWRxbd/xcLFPnElyryGQDobF9szowJqc2nmeqrs0cU0nP5dRu7YjS08vyEEjl3R76w77OFY28gqwabx428GB8HYQ7CDIbHXxkN9ZYiL9X/WMmNsiY4qUIs94KlLqBkI590rcOOQyKmqZcOVOiV0w1NLVSgfuqHVBh2CY2+gJe1VutYGFXd+oDuGw95foamblfaAJqldQo9cRZmbY1tHVVxwbzcInWw2DyoKAqWK2X6SDVSMEpyc/E2TrG52Y1G8PMaHUJjK/8NjT3wS4uO2qZ0Tj+nCaoyx0GpdzmHb1OQXPmdD7gVDD7B9N+C/X0ur/41vvr94tX8Kr/tx8Xk+tCtX/7wu2QEuSyPfBUuZVvHXpGHTQ401dOgmftCFxI/cLhII3LXc0Yj+FPrwhodyKqiuY4w9a1aU7uRYGyFV7VVsgYl1Rq/6VhSkhCGZVle0KxGCNGYQxWHw7fzu5sFfIL5xcy6UABR0VukonA6TqyDdqY9GBtAEqQFeAvW1DvQNKx2uoGSBrw2qxpBx75Yws86rG0bKAa2kZrSgJhJs+usikD0d4zswn5qRlM1VpvgwS6JDdCUqhV22I4Iz5zRpLr4r+bf3t4UMLm9PYtC58EUQ2SjknXtaSB/wae1tRsPym4RqF1noYPJmMMp8ik7KUYf7t9z8MFps4pt4fWE0qF8mNGOMNENNCaFbjf1jul1fHk9iY8bNZ3c3d3cUZikMHNIiBob1sQ4WNDGB1nXZbwIxteMan8NzLX6eP3r8Y8ltutsucfEIfNFOqPNisxLCIkgmDR0WUkXlK3cRaCilwah068PfA7WRGBjTP4BPAaa2OPF9xFDIDnlwLH5jvqZkoLl61kXulQEDwWjqYau4Vtp5Aq3aALj7C/xoxoUydMb9uFwKJhqnUvkZ6/wBctJTRKkCvqZLuFnyQ+Hw2/+EwAA///e0GwaUBAAAA==
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    capstan.dev/record: capability
  name: capstan.capability.network
  namespace: capstan-system
  resourceVersion: "283"
  uid: df75d7b4-0535-4215-bbfd-baf65a7c039c
type: capstan.dev/capability-record
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: capstan-tenant
  namespace: release-0-1-0
  resourceVersion: "286"
  uid: d93bf253-b8ec-4091-a54d-057e76883dc7
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: capstan:tenant:release-0-1-0
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    capstan.dev/owner: release-0-1-0/web
  creationTimestamp: "2026-12-25T08:27:43Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: capstan
  name: web-a953392104
  namespace: release-0-1-0
  resourceVersion: "291"
  uid: 49eb80d8-7b45-4b7a-b550-625e2c974d0a
spec:
  egress:
  - to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: release-0-1-0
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
          kubernetes.io/metadata.name: release-0-1-0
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
    capstan.dev/owner: release-0-1-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-1-0
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-1-0
  resourceVersion: "292"
  uid: 09e1ebc0-e8ab-46d8-bc20-234cc8121e41
---
apiVersion: v1
data:
  values.yaml: 'message: one'
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T08:27:42Z"
  name: settings
  namespace: release-0-1-0
  resourceVersion: "276"
  uid: ea795dc5-e908-4968-963d-159040f0d134
---
apiVersion: v1
data:
  message: two
kind: ConfigMap
metadata:
  annotations:
    capstan.dev/owner: release-0-1-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-1-0
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-1-0
  resourceVersion: "321"
  uid: ddda3531-a081-40d3-94fa-0a384f044feb
---
apiVersion: v1
data:
  format: MQ==
  password.session: dGtKYjJzUkVsY016bEdTcGlVc1JxcUNTeDdRS2RJYVQ=
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-1-0/web
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: capstan-generated.web
  namespace: release-0-1-0
  resourceVersion: "289"
  uid: 37e96fb9-7223-4348-bbee-8abc997c7518
type: Opaque
---
apiVersion: v1
data:
  key: dGtKYjJzUkVsY016bEdTcGlVc1JxcUNTeDdRS2RJYVQ=
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-1-0/web
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    app.kubernetes.io/managed-by: capstan
  name: session
  namespace: release-0-1-0
  resourceVersion: "290"
  uid: 3a153f53-5cbf-4d7c-9416-868728025111
type: Opaque
---
apiVersion: v1
data:
  release: SDRzSUVBQUFBQUFFLzJOaGNITjBZVzR2TVFDTXlrR0t3akFVQnVDcmhIODFBdzJUWm1aVXN2TU11bklqc2U4dkJFSlM4MUpFaW5mM0N1Ni9EYW5NRldIRG5KcjJxM0RKOVVsQmdIZCtaMGR2L2YvWkhZTGZoNy9mQ3diaytCRVQ2dFRTMGxNdENEanh2ckpNTk01OHBhSTk1dnh0Nm15T0lyV1l4c3lvdE02TzF2MDhlTU1BN2JHdmlnQmRGemFsVVBCNkJ3QUEvLzhuU3VsbnJnQUFBQitMQ0FBQUFBQUFCUCswVk1GdTR6WVEvWlVCZTVWc3EwQ0JCWUU5TExhNzZhRnBncVJ4Z1ZaRk1LWW1ObUZ5eUpLVVhDUHd2eGVVTERsMjA3U0hsS2N3ZnZQMDVzM2pGSUxSa3BCaVJ5c3hYS0pIbGY4VHlCQkdLaGRsVlM1RUlUb0tVVHNXc2lxRTJtQklRajRMU3drYlRKai9QaktoOXkvUm9wb3RacmtldlY2T0ZLTDdWaHdLMGFGcEtlWmFiWEdkUDBwL292V0dac3JaT1hvdksxRUlTekVPdjI3SUdDY0s0VjN6aWRrbFROcHhyajhVSXBBM1dtRVVzam9jQ3FFY1ArbDFwajZWTzZiOFZZVStKdVJIZzNzSzhiR3JoUHp0V2JpZzE1cUZQSXI2R3B5Rnp6M0pOWHFJbEpMbWRjeWRUYUl2bUErL0Y4SWk2eWVLU1VoUmxtWE4zOEM5YTRNaUNlajlQSkgxQmhQRmVhVFFhVVdvbEdzNXpmWm9UYzBuaHlSMFZjM1lKbWRkeStsK1FIOVNQZnBudHlXVzhJUW1VczFielkyRWMwVE40MXhrelFESWsxZjlIZUJvd2F5aGJ1NkRTNlFTTlJKcWtVSkx0Y2hGQUJzeWRoWTM4MERSNVI1Szc0eFdld2xiSXA4aGVlQVNkclFhTDMxMEpKd2xwK1kzamZBWTQ4NkZadmE2QlRsYnZlWVJKd0h0Y3ZQcncvTHU3c3ZYTHcvYjc2N1VEK2FtV1gvOGVMSkNCYnEwNEQya0RwR3k2UDlONnpFWEVoeFBBNXFpZERHYjl4RFdPZE5hK2dkVlF6NXU4OHVMaVRndGUvQm5nOXBlU1BsL1k1SW5XVFAwRGIrZWsraEo5Yk5HcFNqR2E5ZlFrTmNTN2dpYlg0Sk9kTU9LTXN1WXlRRUFFT2lQbG1JYXJ3QXh1WUJyeXBtdXJuU085SnN4Yk1nYnQ3ZkVyNzFGOUQ3Tzg0TWN2UHgrd2w0WStCOW5PZlVaaml0TFFwVjdpbVJJSlJkNkR3QXNKclg1RVZka1RsM2xsVGcrdUhSY0ppT2NoazE4dkFLWTgxSTRLeDdPeXpXQVRlTjRJZ2VZVk9hakhDZlVUT0VrcFlSK1owdjQyOHJPdlF4bk1BUjl2eTJHNDExNE1TV0E4c1I5NjBLUzhHSHhZWEZpR1BJaVlaUFNSQkxQdHVGUGFFbkNqbFkxaThOZkFRQUEvLyswampEaHp3WUFBQT09
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    capstan.dev/addon: web
    capstan.dev/addon-namespace: release-0-1-0
    capstan.dev/helm-revision: "1"
    capstan.dev/release-digest: 761a8357a6ca3299a1e46b47
    capstan.dev/sequence: "0"
    name: web
    owner: helm
    status: superseded
    version: "1"
  name: sh.helm.release.v1.web.v1
  namespace: release-0-1-0
  resourceVersion: "323"
  uid: e8042f05-dbb7-4266-8771-81a3c53dee14
type: helm.sh/release.v1
---
apiVersion: v1
data:
  release: SDRzSUVBQUFBQUFFLzJOaGNITjBZVzR2TVFDTXlrR093aUFZQmVDcmtMZWFTVXFHTWpOcTJIa0dYYmt4MlAvVmtCQkFvREZONDkyOWd2dHZRMGh6aHRzd2g5cjZWVmhpWGlsd3NNYnU5R2kxL1QrYmc3Tjc5L2Q3d1lEb1AyTENOdFZRZXNnSkRpYytGcWFKYWxSZlM3bFhML3hXZVZaSGtaeFVaYVJ2MUVhUDJ2dzhlY09BMW4xZkdoeUVKZWFWZ3RjN0FBRC8veWU2MWxPc0FBQUFINHNJQUFBQUFBQUUvN1JVVFcvY05oRDlLd1AyS21sWFFRNEJnUndDRittbGFaT21zUTlWRVl5cDhTNWhmcFVjYWJzSTlOOEw2blBYZGRNZVVwNU03NXVuTjI4ZXB4QU9MUWtwVG5RdnBrc0txUEovSWhuQ1JPVytyTXU5S0VSUE1XbnZoSHhSQ0hYRXlFSitFWllZVzJUTWY4OU1HTUlsV3RUVnZzcjFHUFR0UWlINkYySW9SSSttbzVScnRjVkQvaWo5aVRZWXFwUzNPd3hCMXFJUWxsS2FmajJTTVY0VUl2ajJqWE9la2JWM3VYNG9SS1JndE1Ja1pEME1oVkRlUGVoRHB0N0srZVR6VnhXR3hPZytHenhUVEovN1dzamZ2Z2dmOVVFN0lXZFJiNk8zY0RPU3ZNTUFpWmkxTzZUYzJTcDZZL2FPeERBVUZ5d3BrS3BtNkdXalc4Mm9admk5RUJhZGZxREVRb3F5TEJ2M0hYejBYVlFrQVVQWU1kbGdrQ250RXNWZUswS2xmT2U0T3FNMWpkdGNsZERYamNPT3ZmV2Q0NDhUK28wYTBiLzZSM0lTSHRBa2F0eWpkcTJFYTBUamxsbkt4Z0dnVy8wZDd3Q3piVlZML1M1RXo2U1lXZ21ONE5oUkkzSVJ3SkdNcmRKeEZ5bjUzRU1adk5IcUxPR1JLR1JJRG9tRUU5MHZsekZ1RXE3UzFyaXZHaEV3cFpPUGJmVzhCVG1QbytZRkorSFQ3ZTFOYS9udG5UMjlWSGY3ODRkUC91WGRoOWV2Tnl0VXBLY1dmQXVwVXd3dGhuL1RPdWRDQXAvOG9tcU4zNVBaZkF0aHZUZWRwWDlRTmVYamZYNnRpY254N1FpK01hanRFeW4vYjB6eUpCc0hZOFBQNXlRL3MzSFdxQlNsOU02M05PVzFoRjhJMjd1b21YNTJpakxMa3NrSkFCRHBqNDRTTDFlQXhEN2lnWEttNng5MGp2UlhZOWhTTVA1c3lUMzNGakdFdE1zUGN2THkreFg3eE1EL09NdTF6eml2T1FsMTdpbVJJY1Uramg0QVdHUjEvQkh2eVd4ZDVUVzZQRGllbDhrQ3AybDd6MWNBYzEwS1Y4WFR1VndEMkxiZXJlUUFxOHA4bEhlTTJsSGNwSlF3N25rSmYxdnp1WmZwVElaZ0dMZkZkSUtQRjFNQ0tEZnU5ejZ5aEZmN1YvdU5ZY3FMaENQelNwS3V0dUZQYUVuQ2llNGJKNGEvQWdBQS8vL0F0cWwwQXdjQUFBPT0=
kind: Secret
metadata:
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    capstan.dev/addon: web
    capstan.dev/addon-namespace: release-0-1-0
    capstan.dev/helm-revision: "2"
    capstan.dev/release-digest: 1d7459b0e656ff14d8660b84
    capstan.dev/sequence: "1"
    name: web
    owner: helm
    status: deployed
    version: "2"
  name: sh.helm.release.v1.web.v2
  namespace: release-0-1-0
  resourceVersion: "322"
  uid: 37ce7e05-fc4d-4dad-81d9-ec53c88722c6
type: helm.sh/release.v1
---
apiVersion: v1
data:
  password: UVVCdmtFWmw4cW0yQUo4WQ==
kind: Secret
metadata:
  annotations:
    capstan.dev/owner: release-0-1-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-1-0
  creationTimestamp: "2026-12-25T08:27:43Z"
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-1-0
  resourceVersion: "320"
  uid: b2cfac1b-706c-409e-a453-d123369622cb
type: Opaque
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    capstan.dev/owner: release-0-1-0/web
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-1-0
  creationTimestamp: "2026-12-25T08:27:43Z"
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    app.kubernetes.io/managed-by: Helm
  name: data
  namespace: release-0-1-0
  resourceVersion: "297"
  uid: 51a9d929-53cd-41e5-a7ed-689f60cd6717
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
    capstan.dev/owner: release-0-1-0/web
    deployment.kubernetes.io/revision: "1"
    meta.helm.sh/release-name: web
    meta.helm.sh/release-namespace: release-0-1-0
  creationTimestamp: "2026-12-25T08:27:43Z"
  generation: 1
  labels:
    app.kubernetes.io/managed-by: Helm
  name: web
  namespace: release-0-1-0
  resourceVersion: "312"
  uid: f8fe55e9-f7cd-4aed-931d-b20a4cebe9af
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
