package decide

import (
	"slices"
	"time"

	"capstan.dev/capstan/internal/model"
)

const (
	// unlockedFor is how long a first install may go on without a Helm record.
	unlockedFor = time.Second
	// unlockedObjects is how many objects it may have, so that writing them does not take much longer than that.
	unlockedObjects = 20
)

// Unlocked reports whether the Attempt is a first install that has no Helm record yet.
func Unlocked(f Facts) bool {
	attempt := f.Record.Attempt
	return attempt != nil && attempt.Operation == model.Install && attempt.Failure == nil && len(f.Revisions) == 0
}

// LockDueIn returns how much longer the Attempt may go without its pending Helm record, which locks out other
// deployers. A small first install that ends by then writes the record once, as deployed.
//
// That is safe where every write is a create, which fails if someone else has made the object, and where nothing runs
// that must not run twice. A ServiceAccount may lack the right to the record, which must show before anything is
// written.
func LockDueIn(f Facts) time.Duration {
	needsLock := func(e model.Entry) bool { return e.Adopted || e.Role == model.RoleHook || e.Role == model.RoleCRD }
	inventory := f.Record.Inventory
	if !Unlocked(f) || f.Deployer.IsInstaller || f.Addon.Spec.ServiceAccountName != "" ||
		len(inventory) > unlockedObjects || slices.ContainsFunc(inventory, needsLock) {
		return 0
	}
	return max(unlockedFor-f.Now.Sub(f.Record.Attempt.Began), 0)
}
