package live_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/e2e/internal/harness"
	"capstan.dev/capstan/e2e/internal/podsecurity"
)

// ledgerSpec is all that the app's Addon says. It names nothing of a provider's.
const ledgerSpec = `
	integrations:
	  network: {sameNamespace: Deny}
	  database: {databases: {main: {size: 1Gi}}}
	translate: |
	  if platform.database.enabled {
	    for database in platform.database.databases {
	      values: uri: {name: database.secretName, key: database.uriKey}
	    }
	  }
`

// psqlChart has a pod that is ready at once, and in which the test runs psql.
func psqlChart() *harness.Chart {
	return harness.NewChart("psql", "1.0.0").Template("app", fmt.Sprintf(`
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: {{ .Release.Name }} }
		spec:
		  selector: {matchLabels: {app: {{ .Release.Name }} } }
		  strategy: {type: Recreate}
		  template:
		    metadata: {labels: {app: {{ .Release.Name }} } }
		    spec:
		      terminationGracePeriodSeconds: 1
		      securityContext: {runAsUser: 26, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
		      containers:
		      - name: psql
		        image: %s
		        command: [sleep, "86400"]
		        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
		        env:
		        - {name: PGCONNECT_TIMEOUT, value: "5"}
		        {{- with .Values.uri }}
		        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {{ toJson . }} } }
		        {{- end }}
	`, postgresImage))
}

// psql runs a statement in an Addon's pod, and returns the rows or the error. The shell there expands uri.
func psql(addon *v1alpha1.Addon, uri, statement string) string {
	result := env.Kubectl("exec", "-n", addon.Namespace, "deployment/"+addon.Name, "--",
		"sh", "-c", `psql -XAtq "`+uri+`" -c "$0"`, statement)
	return strings.TrimSpace(result.Stdout + result.Stderr)
}

func declareDatabases(spec string) *unstructured.Unstructured {
	GinkgoHelper()
	env.AwaitReady(harness.Get[v1alpha1.CapabilityDefinition](env, "database"))
	service := env.Apply("{apiVersion: capstan.dev/v1alpha1, kind: DatabaseService, metadata: {name: default}, " +
		"spec: {" + spec + "}}")[0]
	env.AwaitReady(service)
	return service
}

var _ = Describe("A database", Ordered, Label("database"), func() {
	const row, readRow = "first entry", "SELECT text FROM entries"
	var (
		service, cluster, denyAll *unstructured.Unstructured
		ledger                    *v1alpha1.Addon
	)
	query := func(statement string) string { return psql(ledger, "$DATABASE_URL", statement) }
	clusters := func() []unstructured.Unstructured {
		return env.List("postgresql.cnpg.io/v1", "Cluster", client.InNamespace(env.Namespace))
	}
	credential := func(key string) string {
		return string(harness.Get[corev1.Secret](env, cluster.GetName()+"-app").Data[key])
	}
	request := func(databases string) { env.Patch(ledger, "spec: {integrations: {database: "+databases+"}}") }
	awaitOrphaned := func() {
		GinkgoHelper()
		env.Await(cluster, "be an orphan", func() bool {
			return cluster.GetAnnotations()[v1alpha1.AnnotationOrphanedBy] != ""
		})
	}
	awaitRow := func() {
		GinkgoHelper()
		env.AwaitReady(ledger)
		Eventually(query).WithArguments(readRow).Should(Equal(row))
	}

	BeforeAll(func() {
		need(cloudNativePG)
		declareNetwork()
		needEnforcement()
		operator := env.NewNamespace()
		DeferCleanup(func() { remove(podsecurity.Capability("")) })
		podsecurity.Declare(env, "provider: kubernetes, level: Restricted, mode: Enforce")
		controller := podsecurity.As(env, podsecurity.ReplicaSetController)
		for _, namespace := range []string{operator, env.Namespace} {
			Eventually(controller.Try).WithArguments(podsecurity.Pod(namespace, "RunAsRoot")).
				Should(ContainSubstring("RunAsRoot"))
		}
		denyAll = env.Apply(`
			apiVersion: networking.k8s.io/v1
			kind: NetworkPolicy
			metadata: {name: deny-all}
			spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
		`)[0]
		service = declareDatabases(
			"provider: cloudnative-pg, providerSettings: {cloudnative-pg: {config: {namespace: " + operator + "}}}")
		Expect(env.List("networking.k8s.io/v1", "NetworkPolicy", client.InNamespace(operator))).NotTo(BeEmpty())
	})

	It("holds back Ready, and then takes a row from an app under default deny", func() {
		ledger = env.Addon("ledger", psqlChart(), ledgerSpec)
		env.Create(ledger)
		env.Await(ledger, "wait for nothing but the database", func() bool {
			ready := harness.Condition(ledger, v1alpha1.ConditionReady)
			return ready != nil && strings.HasPrefix(ready.Message, "waiting for the database integration")
		})
		AddReportEntry("while it waits", harness.Condition(ledger, v1alpha1.ConditionReady).Message)
		env.AwaitReady(ledger)
		cluster = &clusters()[0]
		Expect(cluster.Object).To(HaveKeyWithValue("status", HaveKeyWithValue("readyInstances", BeEquivalentTo(1))))
		Expect(ledger.Status.Warnings).To(BeEmpty())

		Eventually(query).WithArguments("SELECT 1").Should(Equal("1"))
		Expect(query("CREATE TABLE entries (text text); INSERT INTO entries VALUES ('" + row + "')")).To(BeEmpty())
		Expect(query(readRow)).To(Equal(row))
	})

	It("needs no repair, although its operator has added to it", func() {
		mark := env.AwaitIdle()
		env.Capstan("reconcile", ledger.Name, "-n", env.Namespace).OK()
		Expect(env.OperatorWrites(mark).Resource("clusters")).To(BeEmpty())
	})

	It("keeps the row and the password when the Addon is deleted", func() {
		uri := credential("uri")
		remove(ledger)
		awaitOrphaned()
		ledger = env.Deploy("ledger", psqlChart(), ledgerSpec)
		awaitRow()
		Expect(credential("uri")).To(Equal(uri))
	})

	It("keeps the row when the entry is dropped", func() {
		request("null")
		awaitOrphaned()
		env.AwaitReady(ledger)
		request("{databases: {main: {size: 1Gi}}}")
		awaitRow()
	})

	It("keeps the row when the entry is renamed, which gives the app an empty database", func() {
		request("{databases: {main: null, renamed: {size: 1Gi}}}")
		awaitOrphaned()
		env.AwaitReady(ledger)
		Eventually(query).WithArguments(readRow).Should(ContainSubstring(`relation "entries" does not exist`))
		request("{databases: {main: {size: 1Gi}, renamed: null}}")
		awaitRow()
		for _, other := range clusters() {
			if other.GetUID() != cluster.GetUID() {
				env.Delete(&other)
			}
		}
	})

	It("follows a rotation of its password", func() {
		old := credential("uri")
		env.Capstan("rotate", ledger.Name, "client.database.main", "-n", env.Namespace).OK()
		awaitRow()
		Expect(psql(ledger, old, readRow)).To(ContainSubstring("password authentication failed"))
	})

	It("is left as it is by a request for less space or an older version", func() {
		for fields, refusal := range map[string]string{
			"size: 500Mi, version: null": "can't shrink", "size: 1Gi, version: 17": "can't downgrade",
		} {
			request("{databases: {main: {" + fields + "}}}")
			Expect(env.AwaitReason(ledger, v1alpha1.ReasonPlanFailed)).To(ContainSubstring(refusal))
		}
		Expect(query(readRow)).To(Equal(row))
		request("{databases: {main: {size: 1Gi, version: null}}}")
		env.AwaitReady(ledger)
	})

	It("gains a replica", func() {
		request("{databases: {main: {replicas: 2}}}")
		awaitRow()
		env.Refresh(cluster)
		Expect(cluster.Object).To(HaveKeyWithValue("status", HaveKeyWithValue("readyInstances", BeEquivalentTo(2))))
	})

	It("is closed to a neighbour that has the password, by Capstan's policy alone", func() {
		remove(denyAll)
		neighbour := env.Deploy("neighbour", psqlChart())
		Expect(psql(neighbour, credential("uri"), readRow)).To(MatchRegexp("Connection refused|timeout expired"))
		Expect(query(readRow)).To(Equal(row))
	})

	It("outlasts the DatabaseService, and can be given to the app as an existing one", func() {
		source := &corev1.Secret{StringData: map[string]string{"password": credential("password")}}
		source.Name, source.Namespace = "ledger-db", harness.OperatorNamespace
		remove(ledger, service)
		env.Create(source)
		service = declareDatabases(fmt.Sprintf("provider: existing, providerSettings: {existing: {config: {databases: {"+
			"%s/ledger/main: {host: %s-rw.%[1]s.svc, name: app, username: app, secretName: ledger-db, sizeGi: 1}}}}}",
			env.Namespace, cluster.GetName()))
		ledger = env.Deploy("ledger", psqlChart(), ledgerSpec)
		awaitRow()
		remove(ledger, service)
	})
})
