package provider

#Integrate: {
	in: _

	let requested = in.request.exceptions

	out: unsupported: {
		for n, exception in requested {
			if in.management == "External" {
				"exceptions.\(n)": "Falco has no object for an app's exceptions, and Capstan does not configure an External one; add it to Falco's rules"
			}
			if in.management == "Managed" && len(exception.workload.selector) == 0 {
				"exceptions.\(n).workload": "the pods of \(exception.workload.id) have no labels to tell them by; give them one"
			}
		}
	}

	if len(requested) > 0 {
		out: share: exceptions: [for exception in requested {
			name:     exception.objectName
			selector: exception.workload.selector
			process:  exception.process
			reason:   exception.reason
		}]
	}
}
