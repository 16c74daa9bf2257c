package provider

// The collector parses every line that is JSON, so `format` needs no configuration.
#Integrate: {
	in: _

	let sharing = #Sharing & {context: in}
	out: unsupported: sharing.unsupported
	out: workloads:   sharing.marks

	if in.management == "Managed" {out: share: sharing.share}
}
