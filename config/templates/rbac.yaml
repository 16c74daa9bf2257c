{{- range $path, $_ := .Files.Glob "rbac/*.yaml" }}
{{- if or $.Values.tenantProviderKinds (ne $path "rbac/provider-kinds.yaml") }}
---
{{ $.Files.Get $path | trimPrefix "---\n" | replace "namespace: capstan-system" (print "namespace: " (quote $.Release.Namespace)) }}
{{- end }}
{{- end }}
