PYTHON ?= python3
BIN := .venv/bin
FOLDER ?= .
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 --no-header --no-annotate
E2E := $(BIN)/python -m pytest tests/e2e --timeout 400
CHAOS := $(BIN)/python -m pytest tests/chaos --capture no

.PHONY: demo test valkey lint browser monitoring conformance cluster e2e chaos install-test real-model bench bench-cluster docs generate lock

.venv/ready: requirements/dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hivelet needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --require-hashes -r requirements/uv.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r requirements/dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation --editable .
	@touch $@

demo: .venv/ready  ## Survey FOLDER with a swarm, and write out/report.md.
	$(BIN)/hivelet run examples/survey --file "$(FOLDER)" --out out

test: .venv/ready  ## All tests that need no cluster.
	$(BIN)/python -m pytest --numprocesses 4 --dist worksteal

valkey: .venv/ready  ## The same tests on Valkey, or only those of TESTS.
	$(BIN)/python -m pytest --valkey --numprocesses 4 --dist worksteal $(TESTS)

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

browser: .venv/ready  ## The console, in Chromium.
	$(BIN)/python -m pytest tests/browser --numprocesses 2

monitoring: .venv/ready  ## Metrics, alerts and the dashboard, on Prometheus.
	$(BIN)/python -m pytest tests/monitoring

conformance: .venv/ready  ## The official MCP conformance suite, against the client and the server.
	$(BIN)/python -m pytest tests/conformance --capture no

e2e: browser monitoring cluster

cluster: .venv/ready  ## The image, the chart and the examples on a real cluster. See docs/development.md.
	scripts/cluster.sh sh -ec '$(E2E) -m "not alone" --numprocesses 3; $(E2E) -m alone; $(CHAOS) -k short'

chaos: .venv/ready  ## A thousand runs, while every process is killed in turn.
	scripts/cluster.sh $(CHAOS) -k "not short"

install-test: .venv/ready  ## Install from a wheel and from a git URL, outside the checkout.
	$(BIN)/python -m pytest tests/install

real-model: .venv/ready  ## Try the model MODEL at BASE_URL: K=goal (the default), K=picture or K=sandbox.
	$(BIN)/python -m pytest tests/real_model -k "$(or $(K),goal)"

.venv/peer/ready: .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --compile-bytecode abi-core-ai==1.13.81
	@touch $@

.venv/dbos/ready: .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --compile-bytecode dbos==3.9.0 fastapi 'uvicorn[standard]'
	@touch $@

bench: .venv/peer/ready .venv/dbos/ready
	$(BIN)/python -m benchmarks.peer.race $(CURDIR)/.venv/peer/bin/python $(CURDIR)/.venv/dbos/bin/python docs/images/peer.png
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.streams
	$(BIN)/python -m benchmarks.wakes
	$(BIN)/python -m benchmarks.idle
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.long_jobs
	$(BIN)/python -m benchmarks.packages
	$(BIN)/python -m benchmarks.neighbours
	$(BIN)/python benchmarks/decision.py
	$(BIN)/python benchmarks/waiting.py
	$(BIN)/python -m benchmarks.console

bench-cluster: .venv/ready
	scripts/cluster.sh sh -ec 'for each in fleet "packages cluster" recovery soak; do $(BIN)/python -m benchmarks.$$each; done'

docs: .venv/ready  ## The manual as a site, in site/.
	$(BIN)/mkdocs build

generate: .venv/ready  ## The CRDs and the field reference, from the models.
	$(BIN)/python scripts/generate.py

lock:
	$(LOCK) pyproject.toml -o requirements/runtime.txt
	$(LOCK) --group build -o requirements/build.txt
	$(LOCK) pyproject.toml --all-extras --group dev -c requirements/runtime.txt -o requirements/dev.txt
	echo uv | $(LOCK) - -c requirements/dev.txt -o requirements/uv.txt
