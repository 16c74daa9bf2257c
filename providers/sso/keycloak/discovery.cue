package provider

// An upstream is given by its issuer alone, but Keycloak wants each endpoint spelt out and does not look them up.
// So an init container of the server reads every <upstream>.issuer of a Secret, fetches its discovery document,
// and writes <upstream>.<endpoint> back, where the operator reads it. An upstream that is down stops the server
// from starting only if it has never been read.
#Discovery: {
	secretName: "keycloak-endpoints"
	rule: {apiGroups: [""], resources: ["secrets"], resourceNames: [secretName], verbs: ["patch"]}

	container: {
		name:  "discovery"
		image: string
		command: ["python3", "-c", _script, secretName, "/endpoints", "/trust", "/var/run/secrets/kubernetes.io/serviceaccount"]
		terminationMessagePolicy: "FallbackToLogsOnError"
		securityContext:          #Restricted
		volumeMounts: [
			{name: "endpoints", mountPath: "/endpoints", readOnly: true},
			{name: "trust", mountPath: "/trust", readOnly: true},
		]
	}

	_script: """
		import json, os, pathlib, ssl, sys, urllib.request

		secret, (endpoints, trust, account) = sys.argv[1], map(pathlib.Path, sys.argv[2:])
		roots, cluster = ssl.create_default_context(), ssl.create_default_context(cafile=account / "ca.crt")
		for context in roots, cluster:
		    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many private authorities lack a key identifier.
		for bundle in trust.glob("*.crt"):
		    if bundle.stat().st_size:
		        roots.load_verify_locations(bundle)

		def discover(issuer):
		    url = issuer.rstrip("/") + "/.well-known/openid-configuration"
		    document = json.load(urllib.request.urlopen(url, timeout=30, context=roots))
		    if document["issuer"] != issuer:
		        raise ValueError(f"it calls itself {document['issuer']}")
		    found = {key: document[key] for key in ("authorization_endpoint", "token_endpoint", "jwks_uri")}
		    return found | {"userinfo_endpoint": document.get("userinfo_endpoint", ""), "discovered": issuer}

		data = {}
		for file in endpoints.glob("*.issuer"):
		    issuer, last = file.read_text(), file.with_suffix(".discovered")
		    try:
		        data |= {f"{file.stem}.{key}": value for key, value in discover(issuer).items()}
		    except Exception as error:
		        print(f"upstream {file.stem}: cannot discover {issuer}: {error!r}", file=sys.stderr)
		        if not last.exists() or last.read_text() != issuer:
		            sys.exit(1)

		host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
		server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
		namespace, token = ((account / name).read_text() for name in ("namespace", "token"))
		request = urllib.request.Request(
		    f"https://{server}/api/v1/namespaces/{namespace}/secrets/{secret}",
		    method="PATCH",
		    data=json.dumps({"stringData": data}).encode(),
		    headers={"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"},
		)
		urllib.request.urlopen(request, timeout=30, context=cluster)
		"""
}
