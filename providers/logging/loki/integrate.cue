package provider

#Integrate: {
	in: _

	let sharing = #Sharing & {context: in}
	out: unsupported: sharing.unsupported
	out: workloads:   sharing.marks

	if in.management == "Managed" {out: share: sharing.share}
	if in.management == "External" && in.request.format == "JSON" {
		out: warnings: ["format: Capstan does not configure an External collector; parse the lines with `| json` in a query"]
	}
}
