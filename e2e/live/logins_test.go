package live_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"capstan.dev/capstan/apis/v1alpha1"
)

// identity is what a gate tells its app of a user.
type identity struct{ Subject, Email, Groups string }

// passGate logs a user in who has no cookies yet, at a podinfo behind a gate. It also returns the issuer that the
// gate sent them to, if it got so far.
func (b *browser) passGate(url string) (who identity, issuer string, err error) {
	fresh := *b.Client
	if fresh.Jar, err = cookiejar.New(nil); err != nil {
		return who, "", err
	}
	fresh.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		issuer = cmp.Or(issuer, issuerOf[next.URL.Path])
		return b.CheckRedirect(next, via)
	}
	page, err := (&browser{Client: &fresh}).visit(url + "/headers")
	if err != nil {
		return who, issuer, err
	}
	var h http.Header
	if json.Unmarshal([]byte(page), &h) != nil {
		return who, issuer, fmt.Errorf("the login ended at this page:\n%s", page)
	}
	return identity{h.Get("X-Forwarded-User"), h.Get("X-Forwarded-Email"), h.Get("X-Forwarded-Groups")}, issuer, nil
}

var issuerOf = map[string]string{
	"/dex/auth": dexIssuer, "/realms/capstan/protocol/openid-connect/auth": keycloakIssuer,
}

// login is one attempt to pass a gate.
type login struct {
	began time.Time
	// phase is that of the swap when it began, and empty if there was none.
	phase  v1alpha1.SwapPhase
	issuer string
	// twoGates says that the gate had an old and a new pod when the login ended.
	twoGates bool
	err      error
}

// logins has a user log in at a gate every second, or as soon as the last login has ended.
type logins struct {
	stop func()

	busy sync.Mutex
	mu   sync.Mutex
	all  []login
}

func startLogins(url, namespace string) *logins {
	GinkgoHelper()
	l, user := &logins{}, newUser()
	l.stop = every(time.Second, func() {
		if !l.busy.TryLock() {
			return
		}
		defer l.busy.Unlock()
		attempt, sso := login{began: time.Now()}, &v1alpha1.SingleSignOn{}
		if env.Client.Get(env.Ctx, client.ObjectKey{Name: v1alpha1.CapabilityName}, sso) == nil && sso.Status.Swap != nil {
			attempt.phase = sso.Status.Swap.Phase
		}
		var who identity
		if who, attempt.issuer, attempt.err = user.passGate(url); attempt.err == nil && who.Email != userEmail {
			attempt.err = fmt.Errorf("the app was told of %+v", who)
		}
		var gates corev1.PodList
		attempt.twoGates = attempt.err != nil &&
			env.Client.List(env.Ctx, &gates, client.InNamespace(namespace), client.HasLabels{v1alpha1.LabelGate}) == nil &&
			len(gates.Items) > 1
		l.mu.Lock()
		defer l.mu.Unlock()
		l.all = append(l.all, attempt)
	})
	return l
}

// succeeded counts the logins that have succeeded so far, by their phase.
func (l *logins) succeeded() map[v1alpha1.SwapPhase]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[v1alpha1.SwapPhase]int{}
	for _, attempt := range l.all {
		if attempt.err == nil {
			counts[attempt.phase]++
		}
	}
	return counts
}

// end stops the logins, reports their figures, and returns the failures. It leaves out those that are bound to fail: a
// login that one pod of the gate began with its issuer cannot be ended by a pod that has the other.
func (l *logins) end() (failures []string) {
	l.stop()
	failed := slices.DeleteFunc(slices.Clone(l.all), func(attempt login) bool { return attempt.err == nil })
	AddReportEntry("Logins",
		fmt.Sprintf("%d of %d failed; successes by phase: %v", len(failed), len(l.all), l.succeeded()))
	for _, attempt := range failed {
		line := fmt.Sprintf("%s, %s, at %s: %.60v", attempt.began.Format(time.TimeOnly), attempt.phase, attempt.issuer,
			attempt.err)
		if attempt.twoGates && strings.Contains(attempt.err.Error(), "/oauth2/callback answered 403") {
			AddReportEntry("Under way while the gate was replaced", line)
		} else {
			failures = append(failures, line)
		}
	}
	return failures
}
