PYTHON ?= python3
BIN := .venv/bin
TIMECLUST := $(BIN)/timeclust
LOGS ?= $(wildcard sample_logs/access.log*)

.PHONY: demo test quick end-to-end bounds lint fuzz bench digest-rates experiments wheel docs sample-logs clean

demo: .venv/.run
	$(TIMECLUST) run sample_logs -o build/demo --fresh --goal 'signup=POST /signup'
	@$(TIMECLUST) report build/demo
	@echo; echo "The full report: $(CURDIR)/build/demo/report.html"

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not end_to_end"

quick: .venv/.dev
	$(BIN)/pytest -n 2 -m "not end_to_end and not slow"

end-to-end: .venv/.dev
	$(BIN)/pytest -n 2 -m end_to_end

bounds: .venv/.dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 -m kernels

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

fuzz: .venv/.dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist worksteal --hypothesis-profile long -m hypothesis

bench: .venv/.bench
	$(BIN)/python benchmarks/bench.py $(ONLY)

digest-rates: .venv/.run
	$(BIN)/python benchmarks/digest.py $(OPTIONS)

experiments: .venv/.run
	$(MAKE) -f docs/experiments.mk TIMECLUST=$(TIMECLUST) LOGS='$(LOGS)' OUT=$(or $(OUT),build/experiments)

# Installs the wheel in a clean environment outside the checkout, and runs it there.
wheel: .venv/.run
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	set -e; place=$$(mktemp -d); trap 'rm -rf "$$place"' EXIT; \
	$(PYTHON) -m venv "$$place/venv"; \
	"$$place/venv/bin/pip" install --quiet dist/*.whl; \
	cd "$$place"; \
	XDG_CACHE_HOME="$$place" venv/bin/timeclust run "$(CURDIR)/sample_logs" -o results; \
	grep -q 'id="metaclusters"' results/report.html

docs: .venv/.run
	$(BIN)/python docs/reference.py > docs/reference.md
	$(BIN)/python docs/stub.py > timeclust/__init__.pyi

sample-logs:
	$(PYTHON) docs/sample_site.py sample_logs

clean:
	rm -rf build dist .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/.run
