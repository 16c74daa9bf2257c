package provider

import (
	"encoding/json"
	"path"
	"strconv"
	"strings"
)

#Share: exceptions!: [...{
	name!: #ObjectName

	// A key becomes part of a field's name, where nothing can be quoted.
	selector!: {[=~"^[-._/A-Za-z0-9]+$"]: string}
	process!: {name!: string, path?: string}
	reason!: string
}]

// An exception names a process, never a rule, so each is appended to every rule. A share may be older than the
// consent, which is why it is checked again.
#Aggregate: {
	in: {shares: [...{share: #Share, ...}], settings: _, namespace: _, ...}

	let granted = [
		for s in in.shares
		let consents = [for glob in in.settings.allowExceptions.namespaces if path.Match(glob, s.addon.namespace, path.Unix) {glob}]
		if len(consents) > 0 || strings.HasPrefix(s.addon.id, "\(in.namespace)/") {
			strings.Join([for e in s.share.exceptions {(#Exception & {addon: s.addon, exception: e}).text}], "\n")
		},
	]
	let spelt = strings.Join(granted, "\n")

	// They all share one ConfigMap, which holds 1 MiB.
	for text in granted if len(text) > 32*1024 {
		out: error("an Addon's exceptions may take at most 32 KiB of Falco's rules; ask for fewer, or shorten their reasons")
	}
	if len(spelt) > 900*1024 {
		out: error("the exceptions of all Addons may take at most 900 KiB of Falco's rules")
	}

	// The first rule spells the list out and the others refer to it, which keeps the ConfigMap small.
	if len(granted) > 0 {
		out: values: agent: customRules: "capstan-exceptions.yaml": strings.Join([
			for i, rule in #Ruleset.rules {
				"""
				- rule: \(rule)
				  override: {exceptions: append}
				  exceptions: \([if i == 0 {"&granted\n" + spelt}, "*granted"][0])
				"""
			},
		], "\n")
	}
}

// One item of a rule's exceptions, in YAML.
#Exception: {
	addon:     _
	exception: _

	let wanted = {
		"k8s.ns.name": addon.namespace
		for key, value in exception.selector {"k8s.pod.label[\(key)]": value}

		// The kernel keeps the first 15 bytes of a process's name.
		let name = exception.process.name
		"proc.name": [if len(strings.Runes(name)) > 15 {strings.SliceRunes(name, 0, 15)}, name][0]
		if exception.process.path != _|_ {"proc.exepath": exception.process.path}
	}
	let tests = [for value in wanted {#Equals & {"value": value}}]

	text: """
		    # \(strconv.QuoteToASCII("\(addon.id): \(exception.reason)"))
		    - name: \(json.Marshal(exception.name))
		      fields: \(json.Marshal([for field, _ in wanted {field}]))
		      comps: \(json.Marshal([for test in tests {test.operator}]))
		      values: \(json.Marshal([[for test in tests {test.operand}]]))
		"""
}

// Falco pastes an operand into the rule's condition as it is, and then replaces the names of lists, even between
// quotes. So a value with any character that could matter is matched by a regular expression of its code points.
#Equals: {
	value: string

	let plain = "^[-._/+:@A-Za-z0-9]*$"
	if value =~ plain {
		operator: "="
		operand:  "\"\(value)\""
	}
	if value !~ plain {
		operator: "regex"
		operand:  "\"\(strings.Join([for r in strings.Runes(value) {#"\\x{\#(strconv.FormatInt(r, 16))}"#}], ""))\""
	}
}
