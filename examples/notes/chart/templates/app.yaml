apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-web
spec:
  selector:
    app.kubernetes.io/instance: {{ .Release.Name }}
  ports:
  - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
    spec:
      containers:
      - name: web
        image: {{ .Values.image }}
        ports:
        - {name: http, containerPort: 9898}
        env:
        - {name: EXTERNAL_URL, value: {{ .Values.externalURL | quote }}}
        {{- if .Values.oidc.issuer }}
        - {name: OIDC_ISSUER, value: {{ .Values.oidc.issuer | quote }}}
        - {name: OIDC_CLIENT_ID, value: {{ .Values.oidc.clientID | quote }}}
        {{- end }}
        {{- with .Values.existingSecret }}
        envFrom:
        - secretRef: {name: {{ . | quote }}}
        {{- end }}
