# Each target sets up what it needs. See docs/development.md.

TOOLS := scripts/with-tools.sh rust
TEST_TOOLS := $(TOOLS) cluster controller-manager operator old-operator helpers helm kustomize prometheus
CARGO_TEST := cargo test --locked --no-fail-fast --lib --test all --

# K8S_VERSION=1.29 tests another Kubernetes. ONLY=name runs the tests whose names contain it.
export K8S_VERSION

# This needs MutatingAdmissionPolicy in v1beta1.
ifneq ($(filter 1.2% 1.30% 1.31% 1.32% 1.33%,$(K8S_VERSION)),)
SKIPPED := e2e::policy the_guides
endif
# This needs ServiceCIDRs.
ifneq ($(filter 1.2% 1.30% 1.31% 1.32%,$(K8S_VERSION)),)
SKIPPED += a_service_cidrs
endif
# This needs validation rules in CRDs.
ifneq ($(filter 1.24%,$(K8S_VERSION)),)
SKIPPED += a_repair_that_a_rule_refuses
endif
# These tests need native sidecars.
ifneq ($(filter 1.23% 1.24% 1.25% 1.26% 1.27% 1.28%,$(K8S_VERSION)),)
SKIPPED += every_kind_of_workload the_kustomize_component helm_3_and_4 an_in_cluster_operator a_mounted_kubeconfig
# These need OpenAPI v3.
ifneq ($(filter 1.23%,$(K8S_VERSION)),)
SKIPPED += e2e::cache e2e::known_operators e2e::harm a_finalizer_leaves a_helm_release the_operator_carries racing_controllers \
	a_suggested_rule real_edits harmless_writes a_webhook the_demo built_in_kinds_use a_new_kind the_pod_monitor
endif
endif
ifneq ($(SKIPPED),)
$(info Skipped on Kubernetes $(K8S_VERSION): $(SKIPPED))
endif

.PHONY: build static demo test test-long test-newest test-toolchains test-node test-operators test-clients test-install generated lint bench bench-check stress fuzz mutants

build:
	@$(TOOLS) -- cargo build --locked --release

# The image's binary, as target/static/putpatch.
static:
	@$(TOOLS) -- scripts/build-static.sh

demo:
	@$(TOOLS) cluster operator rebuilder -- cargo build --locked
	@$(TOOLS) cluster -- scripts/demo.sh target/debug/putpatch

test:
	@$(TEST_TOOLS) -- $(CARGO_TEST) --test-threads 4 $(SKIPPED:%=--skip %) $(ONLY)

test-long:
	@DIFFERENTIAL_WRITES=5000 APPLY_CASES=50000 TYPED_PROGRAMS=20 TYPED_WRITES=2500 PROPTEST_CASES=50000 \
		$(TOOLS) cluster old-operator helpers -- $(CARGO_TEST) --test-threads 4 --nocapture $(or $(ONLY),differential properties)

test-newest:
	@$(TOOLS) newest-cluster -- $(MAKE) --no-print-directory test

test-toolchains:
	@$(TOOLS) cluster helpers toolchains -- $(CARGO_TEST) --ignored --nocapture e2e::toolchains

NODE_TEST = STATIC_PUTPATCH="$(or $(STATIC_PUTPATCH),$(CURDIR)/target/$$(rustc --print host-tuple)/release/putpatch)" \
	$(TOOLS) cluster operator rebuilder containerd kustomize helm -- $(CARGO_TEST) --ignored --nocapture --test-threads 2

# With a static binary, or the one that STATIC_PUTPATCH names. The guides and the chart each get a node of their own.
test-node:
	@$(if $(STATIC_PUTPATCH),,$(TOOLS) -- env RUSTFLAGS='$(LINKING)' cargo build --locked --release --target host-tuple)
	@$(NODE_TEST) $(or $(ONLY),--skip the_guides --skip node::platform node::)
	@$(if $(ONLY),,$(NODE_TEST) the_guides)
	@$(if $(ONLY),,$(NODE_TEST) node::platform)

# SKYHOOK, RABBITMQ and KUBEFED may name folders with their sources, which are otherwise fetched.
test-operators:
	@$(TOOLS) cluster controller-manager real-operators -- $(CARGO_TEST) --ignored --nocapture --test-threads 2 $(or $(ONLY),operators::)

test-clients:
	@$(TOOLS) cluster controller-manager helpers node java python -- scripts/clients.sh

test-install:
	@$(TOOLS) cluster -- scripts/install-check.sh

generated:
	@$(TOOLS) -- cargo build --locked
	@scripts/generate.sh target/debug/putpatch

lint:
	@$(TOOLS) go linters cargo-deny node java -- scripts/lint.sh

# Both measure the image's binary. STATIC_PUTPATCH names another, and saves that build.
LINKING := -C target-feature=+crt-static
CARGO_BENCH := env STATIC_PUTPATCH='$(or $(STATIC_PUTPATCH),$(CURDIR)/target/static/putpatch)' \
	RUSTFLAGS='$(LINKING)' cargo bench --locked --target host-tuple --bench figures --

bench: $(if $(STATIC_PUTPATCH),,static)
	@$(TOOLS) cluster controller-manager operator rebuilder prometheus peers -- $(CARGO_BENCH) $(ONLY)

bench-check: build
	@$(TOOLS) cluster -- scripts/check-bench.sh target/release/putpatch

stress: $(if $(STATIC_PUTPATCH),,static)
	@$(TOOLS) cluster -- $(CARGO_BENCH) stress

FUZZ_SECONDS ?= 120
fuzz:
	@$(TOOLS) go -- scripts/fuzz.sh $(FUZZ_SECONDS) $(ONLY)

mutants:
	@$(TOOLS) cargo-mutants -- scripts/mutants.sh $(ONLY:%=--re %)
