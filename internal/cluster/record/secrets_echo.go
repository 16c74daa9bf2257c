package record

import (
	"bytes"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// echoes holds back the events of writes that have yet to be answered. The watch is often quicker than the answer, and
// decoding a value that the writer already has is costly when it is large. The zero value is ready for use.
type echoes struct {
	mu sync.Mutex
	// writes is by the name of the Secret.
	writes map[string]*write
}

type write struct{ sent, echo *corev1.Secret }

// expect is called before a Secret is sent, and answered once the request has ended. That returns the Secret as the
// watch has brought it meanwhile, or nil.
func (e *echoes) expect(secret *corev1.Secret) (answered func() *corev1.Secret) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.writes == nil {
		e.writes = map[string]*write{}
	}
	w := &write{sent: secret}
	e.writes[secret.Name] = w
	return func() *corev1.Secret {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.writes, secret.Name)
		return w.echo
	}
}

// hold keeps a Secret that has the content of a write under way, and reports whether it has.
func (e *echoes) hold(secret *corev1.Secret) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.writes[secret.Name]
	// A second event with that content is someone else's edit of the metadata, and the writer must learn its version.
	if w == nil || w.echo != nil || !bytes.Equal(w.sent.Data[dataKey], secret.Data[dataKey]) {
		return false
	}
	w.echo = secret
	return true
}

// drop forgets the echo of a Secret that has been deleted since, so that it cannot bring the Secret back.
func (e *echoes) drop(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.writes[name]; w != nil {
		w.echo = nil
	}
}
