PYTHON ?= python3
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
BIN := .venv/bin

.PHONY: demo test lint wheel

demo: .venv/.installed
	$(BIN)/seenbefore demo

test: .venv/.installed-dev
	command -v chromium && command -v firefox-esr || \
	($(SUDO) apt-get update -q && $(SUDO) apt-get install -qy chromium firefox-esr)
	$(BIN)/python -m compileall -q src  # the tests start hundreds of processes
	# Two processes share the cores, so their idle threads must sleep and not spin.
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Installs the wheel, with no extras, outside the checkout, and runs the demo there.
wheel: .venv/.installed-dev
	rm -rf dist && $(BIN)/python -m build --wheel > /dev/null
	set -e; place=$$(mktemp -d); trap 'rm -rf $$place' EXIT; \
	$(PYTHON) -m venv $$place; $$place/bin/pip install --quiet dist/*.whl; \
	cd $$place; bin/seenbefore demo; ls lib/*/site-packages/seenbefore/service/page/index.html

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
