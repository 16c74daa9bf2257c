apiVersion: apps/v1
kind: Deployment
metadata:
  name: capstan
  namespace: capstan-system
  labels:
    app.kubernetes.io/name: capstan
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: capstan
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capstan
    spec:
      serviceAccountName: capstan
      terminationGracePeriodSeconds: 45
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: operator
        image: registry.capstan.dev/capstan:v0.2.0
        args:
        - operator
        - --namespace=$(POD_NAMESPACE)
        - --leader-elect
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --cache-dir=/var/cache/capstan
        - --memory-limit=$(MEMORY_LIMIT)
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              apiVersion: v1 # The default. Left out, the whole reference conflicts with any other manager's.
              fieldPath: metadata.namespace
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          # Room for one namespace to fill its share of workers and of the memory budget.
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: cache, mountPath: /var/cache/capstan}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: cache, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
