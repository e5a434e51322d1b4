BUILD_PACKAGES = gcc libc6-dev libclang-dev libdpdk-dev pkg-config
RUN_PACKAGES = iproute2
TEST_PACKAGES = dpdk-dev ethtool iputils-ping tshark util-linux

# Labs make network namespaces, which takes root. Building does not.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
FANWIRE = $(or $(CARGO_TARGET_DIR),target)/release/fanwire

.PHONY: build demo test lint

build:
	@packaging/install-packages.sh $(BUILD_PACKAGES) $(RUN_PACKAGES)
	cargo build --release --locked

demo: build
	$(SUDO) $(FANWIRE) lab demo

test:
	@packaging/install-packages.sh $(BUILD_PACKAGES) $(RUN_PACKAGES) $(TEST_PACKAGES)
	cargo test --workspace --locked --no-fail-fast $(if $(SUDO),--config 'target."cfg(unix)".runner="sudo"')

lint:
	@packaging/install-packages.sh $(BUILD_PACKAGES) shellcheck
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --no-default-features --all-targets --locked -- -D warnings
	shellcheck .ci/run packaging/*.sh
