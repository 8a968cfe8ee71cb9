PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test test-install test-lowest test-arm lint bench soak model screenshot

demo: $(VENV)/installed
	@$(BIN)/edgeid demo
	@printf '\nTo have the edgeid command in this shell:  . $(BIN)/activate\n'

test: lint
	$(BIN)/pytest -n auto --dist loadfile -m 'not install and not arm'

test-install: $(VENV)/installed-dev
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 edgeid
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin edgeid
	$(BIN)/pytest -n auto --dist loadfile -m install

# The suite with each library at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -nE '/^dependencies/,/^\]/s/^ *"([^>]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml >build/lowest/pins
	build/lowest/bin/pip install --quiet --prefer-binary -c build/lowest/pins -e '.[dev]'
	build/lowest/bin/pytest -n auto --dist loadfile -m 'not install and not arm'

test-arm: $(VENV)/installed-dev build/arm/prepared
	$(BIN)/pytest -s -m arm tests/arm

build/arm/prepared: pyproject.toml constraints.txt tests/arm/prepare.sh | $(BIN)/pip
	tests/arm/prepare.sh $(@D) $(BIN)/pip
	@touch $@

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@if command -v shellcheck; then shellcheck deploy/*.sh tests/arm/*.sh; else echo "No shellcheck."; fi

# These read the picture sets from EDGEID_DATA, and the peer's script from EDGEID_PEER. The
# headline also reads DINOv2's ONNX file from EDGEID_DINOV2, and keeps embeddings in EDGEID_CACHE.
BENCHMARKS ?= headline unsure wrong_names lots robustness borders training kernels leaves grounds measures decode commands scale studies science daemon journal cameras kiosk
bench: $(VENV)/installed-dev
	@set -e; for topic in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$topic; done

soak: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.soak

screenshot: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.screenshot

model: $(VENV)/installed
	$(BIN)/python -m edgeid.demo.build "$(EDGEID_DATA)"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	@touch $@ $(VENV)/installed
