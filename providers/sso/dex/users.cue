package provider

import (
	"strconv"
	"strings"
)

// Users whom Dex itself logs in, by email address and password.
#Users: {
	[=~"^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$"]: {
		email!: =~"^[^@ ]+@[^@ ]+$"
		groups: [...string]

		// A bcrypt hash, in a Secret of the operator's namespace. Everyone can read a capability's spec.
		passwordHash!: {name!: string & !="", key!: string & !=""}
	}
}

// What users add to Dex's component.
_users: {
	users: _

	variables: [
		for n, _ in users {
			name: _variable[n]
			valueFrom: secretKeyRef: {name: "dex-users", key: n}
		},
	]

	if len(users) > 0 {
		component: secrets: "dex-users": data: {
			for n, user in users
			let secret = user.passwordHash {
				(n): "{{ addonSecret \(strconv.Quote(secret.name)) \(strconv.Quote(secret.key)) }}"
			}
		}
		component: values: config: {
			enablePasswordDB: true
			staticPasswords: [for n, user in users {
				userID:            n
				username:          n
				preferredUsername: n
				email:             user.email
				groups:            user.groups
				hashFromEnv:       _variable[n]
			}]
		}
	}
	component: {}

	_variable: {for n, _ in users {(n): "USER_" + strings.Replace(n, "-", "_", -1)}}
}
