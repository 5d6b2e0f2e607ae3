CARGO ?= cargo

# Cargo picks dependencies' features by what is selected. Both targets select the whole workspace and a test, so that
# they share one build.
PACKAGES := --locked --workspace
TARGET_DIR = $(shell $(CARGO) metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')

.PHONY: demo loadtest manifests test tools

demo: tools
	$(CARGO) build $(PACKAGES) --bins --test e2e
	@scripts/with-tools "$(TARGET_DIR)/debug/argosy-demo" examples

loadtest: tools
	$(CARGO) build $(PACKAGES) --release --bins
	scripts/with-tools "$(TARGET_DIR)/release/argosy-loadtest" run --scenario idle commit drift churn flap scale \
		--apps 100 --clusters 10 --shards 2 --idle-seconds 20 --churn-rate 50 --out "$(TARGET_DIR)/loadtest"

manifests:
	scripts/with-tools scripts/render-manifests

test:
	@scripts/need-browser
	scripts/with-tools --tests $(CARGO) test $(PACKAGES) --no-fail-fast

# Says what is missing before a long build, not after it.
tools:
	@scripts/with-tools true
