apiVersion: v2
name: capstan
description: Deploys unmodified Helm charts and wires them to a platform's capabilities
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
