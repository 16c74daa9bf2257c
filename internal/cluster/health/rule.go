package health

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"unique"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
	"capstan.dev/capstan/internal/limits"
	"capstan.dev/capstan/internal/lru"
	"capstan.dev/capstan/internal/model"
	"capstan.dev/capstan/internal/object"
)

// Rule says how a kind reports. Its expressions are CEL over self, the live object.
//
// CEL's count of cost does not bound all that an expression can do. So Check and Judge are for a provider's rules,
// which have the platform's trust, and a tenant's go through CheckInWorker and JudgeInWorker.
type Rule struct {
	Ready   string `json:"ready,omitempty"`
	Failed  string `json:"failed,omitempty"`
	Message string `json:"message,omitempty"`
	// Silent says that the kind's controller need not report, so that nothing waits for it to.
	Silent bool `json:"silent,omitempty"`
}

// Rules holds a provider's rules by kind. They are shared: do not change them.
type Rules map[schema.GroupKind]Rule

// Judges reports whether the rule has expressions to judge by. Otherwise kstatus judges.
func (r Rule) Judges() bool { return r.Ready != "" }

// ID is the same for rules that judge alike.
func (r Rule) ID() model.RuleID {
	return model.RuleID(unique.Make([...]string{r.Ready, r.Failed, r.Message}))
}

// Silence is the health of an object whose controller has not written its status.
var Silence = model.Health{State: model.Unconfirmed, Message: "no controller has reported on it"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
})

// expression is CEL, and the type that it must give.
type expression struct {
	text  string
	gives *cel.Type
}

// programs is bounded by the length of the expressions.
var programs = lru.New[expression, cel.Program](64 << 10)

func (e expression) compile() (cel.Program, error) {
	if program, known := programs.Get(e); known {
		return program, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(e.text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		return nil, fmt.Errorf("%s, at line %d, column %d; write CEL over self, such as self.status.phase == 'Ready'",
			message, first.Location.Line(), first.Location.Column()+1)
	}
	if gives := checked.OutputType(); !gives.IsExactType(cel.DynType) && !gives.IsExactType(e.gives) {
		return nil, fmt.Errorf("it gives %s, and must give %s", gives, e.gives)
	}
	program, err := env.Program(checked, cel.CostLimit(uint64(limits.HealthRuleCost.Max())))
	if err == nil {
		programs.Put(e, program, len(e.text))
	}
	return program, err
}

// evaluate returns nil for an expression that is empty, or that fails.
func (e expression) evaluate(self map[string]any) (ref.Val, error) {
	if e.text == "" {
		return nil, nil
	}
	program, err := e.compile()
	if err != nil {
		return nil, err
	}
	value, _, err := program.Eval(map[string]any{"self": self})
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return nil, limits.HealthRuleCost.Exceeded("it")
	}
	if err != nil {
		return nil, err
	}
	if value.Type().TypeName() != e.gives.TypeName() {
		return nil, fmt.Errorf("it gives %s, and must give %s", value.Type().TypeName(), e.gives)
	}
	return value, nil
}

func (r Rule) expressions() (ready, failed, message expression) {
	return expression{r.Ready, cel.BoolType}, expression{r.Failed, cel.BoolType}, expression{r.Message, cel.StringType}
}

// Check compiles the rule, which lies at field. Each mistake has the reason InvalidSpec.
func (r Rule) Check(field string) error {
	var errs []error
	check := func(name string, e expression) {
		if e.text == "" {
			return
		}
		if _, err := e.compile(); err != nil {
			errs = append(errs, fault.Stall(v1alpha1.ReasonInvalidSpec, "%v", err).At(field+"."+name))
		}
	}
	ready, failed, message := r.expressions()
	check("ready", ready)
	check("failed", failed)
	check("message", message)
	return errors.Join(errs...)
}

// Judge evaluates a rule for which Judges is true. The message may quote the object, so the caller must redact it.
func (r Rule) Judge(u *unstructured.Unstructured) model.Health {
	if u.GetDeletionTimestamp() != nil {
		return model.Health{State: model.Progressing, Message: "it is being deleted"}
	}
	outdated := model.Health{State: model.Progressing, Message: "its controller has not seen its latest change"}
	if r.Silent {
		outdated.State = model.Unconfirmed
	}
	current, age := currentStatus(u)
	if age == allOld {
		return outdated
	}
	self := withoutSecretData(u)
	verdict := r.evaluate(self)
	if age == partlyOld {
		// The verdict must not rest on the conditions that are old, nor on their absence.
		self["status"] = current
		without := r.evaluate(self)
		if without.State != verdict.State {
			return outdated
		}
		verdict = without
	}
	if verdict.State == model.Progressing && !Reported(u) {
		return Silence
	}
	return verdict
}

// evaluate treats an expression that fails as false, since one fails on a field that the controller has yet to write.
func (r Rule) evaluate(self map[string]any) model.Health {
	ready, failed, message := r.expressions()
	isFailed, _ := failed.evaluate(self)
	isReady, whyNot := ready.evaluate(self)
	health := model.Health{State: model.Progressing}
	fallback := "its health rule does not call it ready"
	switch {
	case isFailed == types.True:
		health.State, fallback = model.Broken, "its health rule calls it failed"
	case isReady == types.True:
		return model.Health{}
	case whyNot != nil:
		fallback += ": " + whyNot.Error()
	}
	said, _ := message.evaluate(self)
	words, _ := said.(types.String)
	health.Message = cmp.Or(string(words), failingConditions(self["status"]), fallback)
	return health
}

// withoutSecretData returns a shallow copy of an object's content. Of a Secret it keeps only the keys, because a
// rule's message goes into status. kubectl repeats the data in an annotation.
func withoutSecretData(u *unstructured.Unstructured) map[string]any {
	if u.GroupVersionKind().GroupKind() != object.Secret {
		return maps.Clone(u.Object)
	}
	secret := u.DeepCopy()
	secret.SetAnnotations(nil)
	data, _ := secret.Object["data"].(map[string]any)
	for key := range data {
		data[key] = ""
	}
	return secret.Object
}
