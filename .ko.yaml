# Holds CA certificates and the user 65532, and no shell.
defaultBaseImage: gcr.io/distroless/static-debian12:nonroot
defaultPlatforms: [linux/amd64, linux/arm64]
builds:
- id: capstan
  main: ./cmd/capstan
  env: [CGO_ENABLED=0]
  ldflags: [-s, -w]
