package provider

// istiod writes messages only if its analysis is turned on, and then only where it has had something to say. In ambient
// mode it also says whether ztunnel takes an AuthorizationPolicy: one that it takes in part admits less than it says.
let Error = "m, m.level == 'ERROR'"
let Refusal = "c, c.type == 'ZtunnelAccepted' && (c.status == 'False' || c.reason == 'UnsupportedValue')"
let Refused = "has(self.status.conditions) && self.status.conditions.exists(\(Refusal))"

health: [for api in apis {
	group:   api.group
	kind:    api.kind
	ready:   "has(self.status)"
	failed:  "\(Refused) || self.status.validationMessages.exists(\(Error))"
	message: "\(Refused) ? self.status.conditions.filter(\(Refusal))[0].message : self.status.validationMessages.filter(\(Error))[0].type.code"
	silent:  true
}]
