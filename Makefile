# `make help` lists the targets. Go and make are all that they need: tools are pinned here, and installed into the
# user's cache when a target first uses them.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := build
.NOTPARALLEL:

export CGO_ENABLED := 0

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/capstan
APIDIFF_VERSION := v0.0.0-20260709172345-9ea1abe57597
CONTROLLER_GEN_VERSION := v0.23.0
GOLANGCI_LINT_VERSION := v2.12.2
GOTESTSUM_VERSION := v1.13.0
KO_VERSION := v0.18.1
TYPESCRIPT_VERSION := 7.1.2
APIDIFF ?= $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff
CONTROLLER_GEN ?= $(CACHE)/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT ?= $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
GOTESTSUM ?= $(CACHE)/gotestsum-$(GOTESTSUM_VERSION)/gotestsum
KO ?= $(CACHE)/ko-$(KO_VERSION)/ko

# The suites run this binary, rather than each building its own.
CAPSTAN := $(CURDIR)/bin/capstan
# RELEASED is the commit of the last release. The tests upgrade from its binary, where git has that commit.
RELEASED := 654c471
RELEASED_CAPSTAN := $(if $(shell git rev-parse --quiet --verify '$(RELEASED)^{commit}' 2>/dev/null),$(CACHE)/capstan-$(RELEASED)/capstan)
# SLOWEST begin first, so that no core is idle while the last of them ends.
SLOWEST := $(addprefix ./e2e/,swap resilience installation lifecycle handoff tenancy)
# PACKAGES and ARGS narrow a run: make test PACKAGES=./e2e/core ARGS='-ginkgo.focus=hooks'
PACKAGES ?= $(SLOWEST) $(shell go list ./... | grep -v -e /e2e/upstream -e /e2e/node -e /e2e/live)
ARGS ?=
# PARALLEL is how many packages are tested at once. It is more than there are cores, since a suite often waits.
PARALLEL ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 2)))
# RUNNER starts the tests of a real node. Under cgroup v2 it must give them a cgroup of their own.
RUNNER ?=

VERSION := $(shell sed -n 's/^appVersion: //p' config/Chart.yaml)
# IMAGE is the repository that `make image` pushes to, such as registry.example.com/capstan.
IMAGE ?=
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
RELEASE_FLAGS ?= -trimpath
# RELEASE_URL is where the archives will be published. The krew manifest points there.
RELEASE_URL ?= https://capstan.dev/releases/$(VERSION)

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/capstan.
	go build -o $(CAPSTAN) ./cmd/capstan

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Regenerate everything that derives from apis/, the shipped definitions and the RBAC markers.
	$(CONTROLLER_GEN) object crd paths=./apis/... output:crd:dir=config/crd
	$(CONTROLLER_GEN) rbac:roleName=capstan-operator paths=./controllers output:rbac:dir=config/rbac
	go run ./internal/manifest/schemagen

# Each checkout has a cache of its own. A cached finding names the file in which it was first seen, and the linter reads
# that file to apply its exclusions, so a shared cache reports false findings once another checkout is deleted.
.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run the linters.
	GOLANGCI_LINT_CACHE=$(CACHE)/lint$(CURDIR) $(GOLANGCI_LINT) run ./...

.PHONY: check-script
check-script: ## Check the types of the console's script. This alone needs Node.js.
	npx --yes --package typescript@$(TYPESCRIPT_VERSION) -- tsc --noEmit --allowJs --checkJs --strict \
		--target es2022 --lib es2023,dom,dom.iterable internal/cli/console/static/console.js

.PHONY: apidiff
apidiff: $(APIDIFF) $(RELEASED_CAPSTAN) ## Fail if the exported Go API no longer has all that was released.
ifeq ($(RELEASED_CAPSTAN),)
	@echo "SKIPPED: the Go API is not compared with the release, because git does not have the commit $(RELEASED)."
else
	cd $(dir $(RELEASED_CAPSTAN))source && { [ -e ../api ] || $(APIDIFF) -m -w ../api capstan.dev/capstan; }
	broken=$$($(APIDIFF) -m -incompatible $(dir $(RELEASED_CAPSTAN))api capstan.dev/capstan); echo "$$broken"; [ -z "$$broken" ]
endif

.PHONY: test
test: build sandbox-tools $(GOTESTSUM) $(RELEASED_CAPSTAN) ## Run every test that needs no upstream chart and no real pod, and list those skipped.
	@CAPSTAN_TEST_BINARY=$(CAPSTAN) CAPSTAN_TEST_RELEASED=$(RELEASED_CAPSTAN) \
		$(GOTESTSUM) --format pkgname --format-hide-empty-pkg -- -p $(PARALLEL) -vet=off -timeout 30m $(PACKAGES) $(ARGS)

# The images hold programs for Linux, wherever the tests run.
.PHONY: image-programs
image-programs:
	GOOS=linux go build -o bin/linux/ ./cmd/capstan ./e2e/cmd/sample

.PHONY: test-node
test-node: build image-programs ## Run real pods, on a node of the sandbox (Linux, root) or on the cluster of CAPSTAN_TEST_KUBECONFIG.
	CAPSTAN_TEST_BINARY=$(CAPSTAN) CAPSTAN_TEST_PROGRAMS=$(CURDIR)/bin/linux \
		go test -count=1 -v -timeout 20m -exec '$(RUNNER)' ./e2e/node $(ARGS)
ifeq ($(ARGS)$(CAPSTAN_TEST_KUBECONFIG),)
	CAPSTAN_TEST_ISOLATION=1 go test -count=1 -v ./e2e/node/isolation
endif

# ARGS runs a part alone: make test-live ARGS=-ginkgo.label-filter=sso
.PHONY: test-live
test-live: build image-programs ## Run the providers' real charts and programs, where test-node runs its pods.
	CAPSTAN_TEST_BINARY=$(CAPSTAN) CAPSTAN_TEST_PROGRAMS=$(CURDIR)/bin/linux \
		go test -count=1 -v -timeout 90m -exec '$(RUNNER)' ./e2e/live -ginkgo.v -ginkgo.timeout 80m $(ARGS)

# ARGS runs a part of e2e/upstream alone: make test-upstream ARGS=-ginkgo.label-filter=swap
.PHONY: test-upstream
test-upstream: build sandbox-tools ## Deploy real charts, from their sources or from the folder CAPSTAN_TEST_MIRROR.
	CAPSTAN_TEST_BINARY=$(CAPSTAN) CAPSTAN_TEST_UPSTREAM=1 go test -count=1 -v -timeout 90m ./e2e/upstream -ginkgo.timeout 90m $(ARGS)
ifeq ($(ARGS),)
	CAPSTAN_TEST_BINARY=$(CAPSTAN) go test -count=1 -v -timeout 30m -p 1 ./e2e/parity ./e2e/reachability
endif

.PHONY: sandbox
sandbox: ## Run a control plane until Ctrl-C, with a simulated node or, with ARGS=-real-node, a real one.
	@go build -o bin/sandbox ./e2e/cmd/sandbox
	@exec bin/sandbox $(ARGS)

.PHONY: sandbox-tools
sandbox-tools:
	go run ./e2e/cmd/sandbox -prepare

.PHONY: demo
demo: build ## Show Capstan at work in a sandbox. ARGS=-ui then opens the console.
	go build -o bin/demo ./e2e/cmd/demo
	CAPSTAN_TEST_BINARY=$(CAPSTAN) exec bin/demo $(ARGS)

.PHONY: bench
bench: build ## Measure Capstan beside its peers, each in a sandbox of its own.
	CAPSTAN_TEST_BINARY=$(CAPSTAN) go run ./e2e/cmd/bench $(ARGS)

.PHONY: image
image: $(KO) ## Build the operator's image and push it to IMAGE.
	KO_DOCKER_REPO=$(or $(IMAGE),$(error Set IMAGE to a repository: make image IMAGE=registry.example.com/capstan)) \
		$(KO) build --bare --tags $(VERSION) $(ARGS) ./cmd/capstan

.PHONY: release
release: ## Build the archives, the chart, the manifests and the krew manifest into dist/.
	DIST='$(DIST)' VERSION='$(VERSION)' IMAGE='$(IMAGE)' PLATFORMS='$(PLATFORMS)' RELEASE_FLAGS='$(RELEASE_FLAGS)' \
		RELEASE_URL='$(RELEASE_URL)' hack/release.sh

$(CACHE)/apidiff-%/apidiff:
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$*

$(CACHE)/capstan-%/capstan:
	rm -rf $(@D) && mkdir -p $(@D)/source && git archive $* | tar -x -C $(@D)/source
	go -C $(@D)/source build -buildvcs=false -o $@ ./cmd/capstan

$(CACHE)/controller-gen-%/controller-gen:
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$*

$(CACHE)/golangci-lint-%/golangci-lint:
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

$(CACHE)/gotestsum-%/gotestsum:
	GOBIN=$(@D) go install gotest.tools/gotestsum@$*

$(CACHE)/ko-%/ko:
	GOBIN=$(@D) go install github.com/google/ko@$*
