# `make demo` runs the main job and `make test` the tests. All that they install stays in
# .venv, .deps and target. docs/install.md describes the variables:
# CUDA, FACE_MODELS, LIBTORCH, PYTHON, CARGO, DEMO, PLAYGROUND and BENCH.

CARGO ?= cargo
PYTHON ?= python3
CARGO_FLAGS ?= --release --locked

export ORT_DISABLE_TELEMETRY = 1

.PHONY: build trainer demo test lint bench gpu-check deb deb-test
.PHONY: playground bench-page
.PHONY: prerequisites venv test-tools face-weights libtorch
.NOTPARALLEL:

build: venv face-weights
	$(CARGO) build $(CARGO_FLAGS)

trainer: venv face-weights libtorch
	$(CARGO) build $(CARGO_FLAGS) --workspace

# ONNX Runtime is in .venv, so the demo is spared the built-in engine, which is slow to compile.
demo: venv face-weights
	$(CARGO) build $(CARGO_FLAGS) --no-default-features
	@.venv/bin/python -m evaps_sim.demo --evaps target/release/evaps $(DEMO)

playground: venv face-weights
	$(CARGO) build $(CARGO_FLAGS) --no-default-features
	@.venv/bin/python -m evaps_sim.playground --evaps target/release/evaps $(PLAYGROUND)

# Unoptimized, which builds in a third of the time. The Python tests run what cargo built.
test: test-tools face-weights libtorch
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
	@EVAPS=$(CURDIR)/target/release/evaps scripts/page.sh bench

# After `make build CUDA=1`, or with ORT_DYLIB_PATH naming a CUDA build.
gpu-check: venv
	@$(SPEED) --against cuda $(BENCH)

deb: build
	@packaging/build-deb.sh target/release/evaps target/debian

# Needs root, debootstrap and systemd-nspawn.
deb-test: deb
	.venv/bin/python packaging/check_service.py target/debian/evaps_*.deb

prerequisites:
	@PYTHON="$(PYTHON)" scripts/prerequisites.sh

venv: prerequisites
	@PYTHON="$(PYTHON)" scripts/venv.sh

test-tools: prerequisites
	@PYTHON="$(PYTHON)" scripts/venv.sh test

face-weights: prerequisites
	@"$(PYTHON)" scripts/face_weights.py

libtorch: venv
	@scripts/libtorch.sh
