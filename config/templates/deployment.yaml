{{- $deployment := .Files.Get "manager/deployment.yaml" | fromYaml }}
{{- $pod := $deployment.spec.template }}
{{- $container := first $pod.spec.containers }}
{{- $_ := set $deployment.metadata "namespace" .Release.Namespace }}

{{- with .Values }}
  {{- if ne (int .replicas) 1 }}
    {{- $_ = set $deployment.spec "replicas" .replicas }}
  {{- end }}

  {{- if .image }}
    {{- $_ = set $container "image" .image }}
  {{- else if .imageRegistry }}
    {{- $_ = set $container "image" (print (trimSuffix "/" .imageRegistry) "/" (base $container.image)) }}
  {{- end }}
  {{- with .imagePullSecret }}
    {{- $_ = set $pod.spec "imagePullSecrets" (list (dict "name" .)) }}
  {{- end }}

  {{- $args := $container.args }}
  {{- range $flag, $value := dict "allowed-sources" (join "," .allowedSources) "image-pull-secret" .imagePullSecret "image-registry" .imageRegistry "mirror" .mirror }}
    {{- if $value }}
      {{- $args = append $args (printf "--%s=%s" $flag $value) }}
    {{- end }}
  {{- end }}
  {{- $_ = set $container "args" (concat $args .extraArgs) }}

  {{- $env := $container.env }}
  {{- if eq .initialDeploy "Installer" }}
    {{- $env = append $env (dict "name" "CAPSTAN_INITIAL_DEPLOY" "value" .initialDeploy) }}
  {{- end }}
  {{- $_ = set $container "env" (concat $env .extraEnv) }}

  {{- $_ = set $container "volumeMounts" (concat $container.volumeMounts .extraVolumeMounts) }}
  {{- $_ = set $pod.spec "volumes" (concat $pod.spec.volumes .extraVolumes) }}
  {{- $_ = mergeOverwrite $container.resources .resources }}
  {{- $_ = merge $pod.metadata.labels .podLabels }}
  {{- with .podAnnotations }}
    {{- $_ = set $pod.metadata "annotations" . }}
  {{- end }}
  {{- range $field, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- if $value }}
      {{- $_ = mergeOverwrite $pod.spec (dict $field $value) }}
    {{- end }}
  {{- end }}
{{- end }}
{{ toYaml $deployment }}
