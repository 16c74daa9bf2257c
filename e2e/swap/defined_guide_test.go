package swap_test

import . "github.com/onsi/ginkgo/v2"

var _ = It("The guide to a capability of one's own is true", func() { env.Follow("a-capability-of-your-own.md", "") })
