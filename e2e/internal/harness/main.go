package harness

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	. "github.com/onsi/gomega"
)

// failure is the panic with which a program's failed assertion unwinds.
type failure string

// Main runs a program, such as the demo, outside Ginkgo. An interrupt ends ctx. A failure on the calling goroutine
// unwinds it, so that deferred Stops run, and is printed; the process then exits with 1.
func Main(program func(ctx context.Context)) {
	configure()
	fail = func(message string) { panic(failure(message)) }
	RegisterFailHandler(func(message string, _ ...int) { fail(message) })
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			fmt.Fprintln(os.Stderr, "error:", cause)
			os.Exit(1)
		default:
			panic(cause)
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	program(ctx)
}
