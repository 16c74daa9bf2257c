apiVersion: v2
name: capstan
description: Deploys unmodified Helm charts and wires them to a platform's capabilities
type: application
version: 0.2.0
appVersion: v0.2.0
kubeVersion: ">=1.30.0-0"
