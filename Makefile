# `make demo` runs the main job and `make test` the tests. All that they install stays in
# .venv, .deps and target. docs/install.md describes the variables:
# CUDA, FACE_MODELS, LIBTORCH, PYTHON, CARGO, DEMO, PLAYGROUND and BENCH.

CARGO ?= cargo
PYTHON ?= python3
CARGO_FLAGS ?= --release --locked

export ORT_DISABLE_TELEMETRY = 1

# $(call setup,PROFILE,WHICH) installs weights. Without a network evaps does less, and the build goes on.
FACE_MODELS ?= $(wildcard ../shared/data/models)
setup = @target/$(1)/evaps setup $(2) --into .deps $(if $(FACE_MODELS),--from "$(FACE_MODELS:~/%=$(HOME)/%)") \
	|| [ $$? = 3 ]

.PHONY: build trainer bundle demo test lint bench gpu-check deb deb-test
.PHONY: playground bench-page
.PHONY: arm64 deb-arm64 ros-test
.PHONY: prerequisites venv test-tools libtorch
.NOTPARALLEL:

build: venv
	$(CARGO) build $(CARGO_FLAGS)
	$(call setup,release)

trainer: venv libtorch
	$(CARGO) build $(CARGO_FLAGS) --workspace
	$(call setup,release)

# Trains the shipped networks anew. docs/training.md says what that takes.
bundle: trainer
	scripts/bundle.sh first
	scripts/bundle.sh second
	scripts/bundle.sh rover
	rm -f models/*.onnx models/rover-world/*.onnx
	cp runs/shipped/bundle/* models/
	cp runs/rover/bundle/* models/rover-world/

# ONNX Runtime is in .venv, so the demo is spared the built-in engine, which is slow to compile.
demo: venv
	$(CARGO) build $(CARGO_FLAGS) --no-default-features
	$(call setup,release,faces)
	@.venv/bin/python -m evaps_sim.demo --evaps target/release/evaps $(DEMO)

playground: venv
	$(CARGO) build $(CARGO_FLAGS) --no-default-features
	$(call setup,release)
	@.venv/bin/python -m evaps_sim.playground --evaps target/release/evaps $(PLAYGROUND)

# Unoptimized, which builds in a third of the time. The Python tests run what cargo built.
test: test-tools libtorch
	$(CARGO) test --workspace --locked --no-run
	$(call setup,debug)
	$(CARGO) test --workspace --locked --no-fail-fast
	EVAPS=$(CURDIR)/target/debug/evaps .venv/bin/python -m pytest -q -rs sim
	scripts/page.sh test

lint: test-tools libtorch
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/fuzz_targets/*.rs
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	scripts/page.sh lint
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --no-deps --locked

# Against real ROS 2 peers; docs/testing.md says which, and what it needs.
ros-test: prerequisites
	$(CARGO) build --locked
	@CARGO="$(CARGO)" PYTHON="$(PYTHON)" scripts/ros-test.sh

# Builds the benchmark `synthesis`, and hands it to the driver.
SPEED = PYTHONPATH=benches:sim .venv/bin/python -m speed \
	"$$($(CARGO) build $(CARGO_FLAGS) --bench synthesis --message-format json-render-diagnostics \
	| sed -n 's|.*"executable":"\([^"]*/synthesis-[^"]*\)".*|\1|p')"

bench: build test-tools
	@PYTHON="$(PYTHON)" scripts/pytorch.sh
	@$(SPEED) --torch .deps/pytorch/bin/python --growth $(BENCH)
	@$(CARGO) bench --locked --bench gate
	@.venv/bin/python benches/service/idle.py target/release/evaps

bench-page: build
	@EVAPS=$(CURDIR)/target/release/evaps scripts/page.sh bench $(BENCH)

# After `make build CUDA=1`, or with ORT_DYLIB_PATH naming a CUDA build.
gpu-check: venv
	@$(SPEED) --against cuda $(BENCH)

deb: build
	@packaging/build-deb.sh target/release/evaps target/debian

# On x86_64. Needs Rust's target for aarch64, and Debian's gcc-aarch64-linux-gnu.
ARM64 = aarch64-unknown-linux-gnu
arm64: prerequisites
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	$(CARGO) build $(CARGO_FLAGS) --target $(ARM64)

deb-arm64: build arm64
	@packaging/build-deb.sh target/release/evaps target/debian-arm64 target/$(ARM64)/release/evaps

# Needs root, debootstrap and systemd-nspawn.
deb-test: deb
	.venv/bin/python packaging/check_service.py target/debian/evaps_*.deb

prerequisites:
	@PYTHON="$(PYTHON)" scripts/prerequisites.sh

venv: prerequisites
	@PYTHON="$(PYTHON)" scripts/venv.sh

test-tools: prerequisites
	@PYTHON="$(PYTHON)" scripts/venv.sh test

libtorch: venv
	@scripts/libtorch.sh
