CARGO ?= cargo

# Cargo picks dependencies' features by what is selected. Both targets select the whole workspace and a test, so that
# they share one build.
PACKAGES := --locked --workspace
TARGET_DIR = $(shell $(CARGO) metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')

.PHONY: demo test tools

demo: tools
	$(CARGO) build $(PACKAGES) --bins --test e2e
	@scripts/with-tools "$(TARGET_DIR)/debug/argosy-demo" examples

test:
	scripts/with-tools --registry $(CARGO) test $(PACKAGES) --no-fail-fast

# Says what is missing before a long build, not after it.
tools:
	@scripts/with-tools true
