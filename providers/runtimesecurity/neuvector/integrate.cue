package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// NeuVector puts pods in a group by their workload's name. The platform's mode is only the first that a group
// gets, so every lasting workload has a rule that carries it, with or without exceptions.
#Integrate: {
	in: _

	let ns = in.addon.namespace
	let exceptions = in.request.exceptions
	let groups = {
		for workload in in.addon.workloads if !workload.hook && workload.kind != "Pod" {(workload.name): true}
		for exception in exceptions {(exception.workload.name): true}
	}

	out: objects: {
		for workload, _ in groups {
			"rule/\(workload)": {
				apiVersion: "neuvector.com/v1"
				kind:       "NvSecurityRule"
				metadata: {
					name:      "\(in.addon.objectName)-\(strings.SliceRunes(hex.Encode(sha256.Sum256(workload)), 0, 10))"
					namespace: ns
					for n, exception in exceptions if exception.workload.name == workload {
						annotations: "exception.capstan.dev/\(n)": exception.reason
					}
				}
				spec: {
					target: {
						policymode: "Discover"
						selector: {
							name: "nv.\(workload).\(ns)"
							criteria: [{key: "service", op: "=", value: "\(workload).\(ns)"}, {key: "domain", op: "=", value: ns}]
						}
					}
					process_profile: {baseline: "zero-drift", mode: #Modes[in.settings.mode]}
					process: [for exception in exceptions if exception.workload.name == workload {
						action: "allow"
						exception.process
					}]
				}
			}
		}
	}

	out: unsupported: {
		for n, exception in exceptions {
			if exception.workload.kind == "Pod" {
				"exceptions.\(n).workload": "NeuVector has no stable group for a pod without a controller"
			}
			if strings.Contains(exception.process.name, "*") {
				"exceptions.\(n).process.name": "NeuVector would take * for a wildcard"
			}
			if exception.process.path != _|_ if exception.process.path !~ "^/[^*<>]*[^*<>/]$" {
				"exceptions.\(n).process.path": "NeuVector needs the absolute path of a file, without *, < or >"
			}
		}
	}
}
