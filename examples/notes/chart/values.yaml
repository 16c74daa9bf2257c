image: ghcr.io/stefanprodan/podinfo:6.14.1
replicas: 1
externalURL: http://localhost:9898
# The name of a Secret whose keys become environment variables.
existingSecret: ""
oidc:
  issuer: ""
  clientID: ""
