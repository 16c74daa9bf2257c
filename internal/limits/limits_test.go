package limits

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"capstan.dev/capstan/apis/v1alpha1"
	"capstan.dev/capstan/internal/fault"
)

func TestTheManualStatesEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	for limit, bound := range bounds {
		if row := fmt.Sprintf("| `%s` | %s |", string(limit), bound.text); !strings.Contains(string(page), row) {
			t.Errorf("docs/limits.md lacks the row %s", row)
		}
	}
}

func TestCheckAllowsTheLimitAndNoMore(t *testing.T) {
	if err := Objects.Check("the release", 5000); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	got := fault.Of(Objects.Check("the release", 5001))
	want := fault.Stall(v1alpha1.ReasonLimitExceeded, "the release exceeds the limit Objects (5000 objects)")
	if got == nil || *got != *want {
		t.Errorf("past the limit: %v, want %v", got, want)
	}
}
