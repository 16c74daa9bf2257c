integrations:
  mesh: {optional: true}
  routing:
    routes:
      web: {service: "*-web", port: http}
  monitoring:
    optional: true
    metrics:
      app: {service: "*-web", port: http}
  sso:
    optional: true
    clients:
      web: {route: web, redirectPaths: [/callback]}
secrets:
  notes-env:
    data:
      SESSION_KEY: '{{ password "session" }}'
      DATABASE_URL: |-
        {{- with .parameters.database -}}
        postgres://notes:{{ secret .secretName "password" | urlquery | replace "+" "%20" }}@{{ .host }}:{{ .port }}/notes
        {{- else }}{{ skip }}{{ end }}
      OIDC_CLIENT_SECRET: |-
        {{- if not .platform.sso.enabled }}{{ skip }}{{ end }}
        {{- with .platform.sso.clients.web }}{{ secret .secretName .secretKey }}{{ end }}
