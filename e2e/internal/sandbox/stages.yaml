# What KWOK does in place of a kubelet, a volume provisioner and a load balancer.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: start-node}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - jq: {key: .status.phase, operator: NotIn, values: [Running]}
  steps:
  - patch:
      subresource: status
      root: status
      template: |
        phase: Running
        addresses: [{type: InternalIP, address: 127.0.0.1}]
        conditions: [{type: Ready, status: "True", reason: Simulated}]
---
# status.message says which behaviour the pod shows, so this plays again whenever another is asked for.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: run-pod}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - jq: {key: .status.phase, operator: In, values: [Pending, Running]}
    - jq:
        key: >-
          .status.message == "simulated: " +
          (([.metadata | .labels, .annotations | .["sandbox.capstan.dev/pod"] | select(. != null and . != "")] + ["ok"])[0])
        operator: In
        values: ["false"]
  steps:
  - patch:
      subresource: status
      root: status
      type: merge
      template: |
        {{ $key := "sandbox.capstan.dev/pod" }}
        {{ $want := or (dig "labels" $key "" .metadata) (dig "annotations" $key "" .metadata) "ok" }}
        {{ $ends := and (ne .spec.restartPolicy "Always") (ne $want "hang") }}
        {{ $ready := and (not $ends) (eq $want "ok") }}
        {{ $now := Now | Quote }}
        message: {{ print "simulated: " $want | Quote }}
        phase: {{ if not $ends }}Running{{ else if eq $want "ok" }}Succeeded{{ else }}Failed{{ end }}
        {{ if not .status.startTime }}
        {{ $ip := PodIPWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace }}
        startTime: {{ $now }}
        podIP: {{ $ip }}
        podIPs: [{ip: {{ $ip }} }]
        {{ end }}
        conditions:
        - {type: PodScheduled, status: "True", lastTransitionTime: {{ $now }} }
        - {type: Initialized, status: "True", lastTransitionTime: {{ $now }} }
        {{ range list "ContainersReady" "Ready" }}
        - {type: {{ . }}, status: "{{ ternary "True" "False" $ready }}", lastTransitionTime: {{ $now }} }
        {{ end }}
        containerStatuses:
        {{ range .spec.containers }}
        - name: {{ Quote .name }}
          image: {{ Quote .image }}
          ready: {{ $ready }}
          restartCount: 0
          state:
            {{ if and $ends (eq $want "ok") }}
            terminated: {exitCode: 0, reason: Completed, startedAt: {{ $now }}, finishedAt: {{ $now }} }
            {{ else if $ends }}
            terminated: {exitCode: 1, reason: Error, startedAt: {{ $now }}, finishedAt: {{ $now }} }
            {{ else if eq $want "fail" }}
            waiting: {reason: CrashLoopBackOff}
            {{ else }}
            running: {startedAt: {{ $now }} }
            {{ end }}
        {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: delete-pod}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionGracePeriodSeconds > 0, operator: In, values: ["true"]}
  steps:
  - delete: true
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: bind-claim}
spec:
  resourceRef: {apiGroup: v1, kind: PersistentVolumeClaim}
  selector:
    matchExpressions:
    - jq: {key: .status.phase, operator: NotIn, values: [Bound]}
    # With this label a claim stays Pending, as one does that waits for its first consumer.
    - jq: {key: '.metadata.labels["sandbox.capstan.dev/pod"] == "hang"', operator: In, values: ["false"]}
  steps:
  - patch:
      subresource: status
      root: status
      type: merge
      template: |
        phase: Bound
        accessModes: {{ toJson .spec.accessModes }}
        capacity: {{ toJson .spec.resources.requests }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: give-address}
spec:
  resourceRef: {apiGroup: v1, kind: Service}
  selector:
    matchExpressions:
    - jq: {key: .spec.type, operator: In, values: [LoadBalancer]}
    - jq: {key: .status.loadBalancer.ingress, operator: DoesNotExist}
  steps:
  - patch:
      subresource: status
      root: status
      type: merge
      template: |
        loadBalancer:
          ingress: [{ip: {{ Quote .spec.clusterIP }} }]
