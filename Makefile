# Each target does all the set-up it needs, in .venv. `make PYTHON=...` chooses the interpreter.

PYTHON ?= python3.12 python3.11 python3 python
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet --no-compile
WORKERS ?= 4

# Python caches the bytecode of what it imports, which is a small part of what is installed.
unexport PYTHONDONTWRITEBYTECODE

# Stamps are named by their inputs' content, so that a removed file counts and a touched one does not.
checksum = $(firstword $(shell cat $(1) | cksum))
CORE := $(sort $(filter-out schemas/rows.py,$(shell find engine schemas -name '*.py')))
PINS := $(call checksum,pyproject.toml constraints.txt)
RUNTIME := .venv/runtime-$(PINS)
TOOLS := .venv/tools-$(PINS)
SOURCES := $(call checksum,pyproject.toml setup.py tapeline/compiled.py $(CORE))
GENERATED := .venv/generated-$(SOURCES)
COMPILED := .venv/compiled-$(SOURCES)
FREQTRADE := .venv/freqtrade/installed-$(call checksum,tests/freqtrade/requirements.txt)
FUZZER := .venv/fuzzer/installed-$(call checksum,tests/fuzz/requirements.txt)

# Installs lists of requirements from pyproject.toml, at the versions in constraints.txt.
install = $(BIN)/python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb")); \
	print(*$(1), sep="\n")' > .venv/wanted.txt && $(PIP) -c constraints.txt -r .venv/wanted.txt

.PHONY: build demo test lint suite interpreted bytecode programs faults soak freqtrade bench vendor clean
.PHONY: simulate planted recorded fuzz fuzz-decoders fuzz-http

build: $(COMPILED)

demo: build
	@exec $(BIN)/tapeline demo

# The checks that read only source need not wait for the compiler, if it is sure to run.
SOURCE_READY := build
test:
	@$(MAKE) --no-print-directory --jobs lint suite interpreted SOURCE_READY=$(GENERATED)

lint: $(SOURCE_READY) $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict --cache-dir .venv/mypy
	$(BIN)/lint-imports --no-logo

# An exchange lowers its audit's priority, so other tests would starve it. At the lowest, all are
# equal, and the test of that lowering could not fail: it runs apart.
PRIORITY_TEST := tests/audit/test_sql.py::test_every_thread_gives_way_to_the_exchange
suite: build programs bytecode
	nice -n 19 $(BIN)/pytest --numprocesses $(WORKERS) --deselect $(PRIORITY_TEST)
	$(BIN)/pytest --quiet $(PRIORITY_TEST)

interpreted: $(SOURCE_READY) $(TOOLS)
	$(BIN)/pytest --quiet --interpreted tests/engine -p no:cacheprovider

# Else every worker would compile the tests and their imports at once. `suite` reports any error.
bytecode: $(SOURCE_READY) $(TOOLS)
	@$(BIN)/pytest --interpreted --collect-only -p no:cacheprovider > /dev/null || true

programs: $(RUNTIME)
	@$(BIN)/python -m tests.programs

simulate: build $(TOOLS)
	$(BIN)/python -m tests.simulation --seeds $(or $(SEEDS),10000)

planted: $(GENERATED) $(TOOLS)
	$(BIN)/python -m tests.simulation.planted

recorded: build $(TOOLS)
	$(BIN)/python -m tests.recorded.record

# Each fault of the deployment's test, ROUNDS times, in an order that SEED chooses.
faults: build $(TOOLS)
	TAPELINE_FAULTS=$(or $(ROUNDS),20):$(or $(SEED),0) $(BIN)/pytest tests/deployment/test_faults.py

# One exchange under load, with random kills. With no SEED, it draws one and prints it.
soak: build $(TOOLS) programs
	TAPELINE_SOAK=$(or $(MINUTES),30):$(SEED) $(BIN)/pytest --capture=no --tb=short tests/soak/run.py

# freqtrade has an environment of its own, so that its pins and ours never meet.
freqtrade: build $(TOOLS) $(FREQTRADE)
	FREQTRADE_PYTHON=$(CURDIR)/.venv/freqtrade/bin/python $(BIN)/pytest tests/freqtrade/round_trip.py

fuzz:
	@$(MAKE) --no-print-directory fuzz-decoders
	@$(MAKE) --no-print-directory fuzz-http

# The suite's fuzz tests, with TIMES as many cases and 4 GB for each process.
fuzz-decoders: build $(TOOLS)
	ulimit -d 4194304 && TAPELINE_FUZZ_CASES=$(or $(TIMES),30):$(or $(SEED),0) \
	  $(BIN)/pytest --capture=no --timeout 0 -m fuzz

# schemathesis on each part of the HTTP API, for FOR_S seconds.
fuzz-http: build $(TOOLS) $(FUZZER)
	SCHEMATHESIS=$(CURDIR)/.venv/fuzzer/bin/st TAPELINE_FUZZ=$(or $(FOR_S),120):$(or $(SEED),0) \
	  $(BIN)/pytest --capture=no tests/fuzz/run.py

bench: build $(TOOLS) programs
	$(BIN)/python -m bench $(if $(SCALE),--scale $(SCALE)) $(if $(ROUNDS),--rounds $(ROUNDS))

# The console's libraries are committed, so only a change of api/console/package.json needs npm.
MODULES := .venv/console/node_modules
VENDOR := api/console/static/vendor
vendor:
	rm -rf .venv/console $(VENDOR) && mkdir -p .venv/console $(VENDOR)
	cp api/console/package.json .venv/console
	npm install --prefix .venv/console --ignore-scripts --no-audit --no-fund --no-package-lock
	cp $(MODULES)/preact/dist/preact.mjs $(VENDOR)/preact.js
	sed 's|from"preact"|from"./preact.js"|' $(MODULES)/preact/hooks/dist/hooks.mjs > $(VENDOR)/hooks.js
	cp $(MODULES)/htm/dist/htm.mjs $(VENDOR)/htm.js
	cp $(MODULES)/lightweight-charts/dist/*.standalone.production.mjs $(VENDOR)/lightweight-charts.js
	cp $(MODULES)/uqr/dist/index.mjs $(VENDOR)/uqr.js
	cp $(MODULES)/@fontsource-variable/inter/files/inter-latin-wght-normal.woff2 $(VENDOR)/inter.woff2
	for package in preact htm lightweight-charts uqr @fontsource-variable/inter; do \
	  cp $(MODULES)/$$package/LICENSE $(VENDOR)/$${package##*/}.LICENSE.txt || exit 1; \
	done

clean:
	rm -rf .venv build dist *.egg-info .*_cache .hypothesis schemas/rows.py
	find . -name __pycache__ -prune -exec rm -rf {} +
	find engine schemas -name '*.so' -delete

.venv/created:
	@causes=; \
	for python in $(PYTHON); do \
	  "$$python" -c '' 2>/dev/null || continue; \
	  cause=$$({ "$$python" -m tapeline.toolchain && "$$python" -m venv --clear .venv; } 2>&1) \
	    && touch $@ && exit 0; \
	  causes="$$causes$$python: $$cause\n"; \
	done; \
	printf '%b' "$${causes:-Tapeline needs Python 3.11 or 3.12, and none was found\n}" >&2; exit 1

$(RUNTIME): .venv/created
	@echo "Installing the dependencies in .venv"
	@rm -f .venv/runtime-*
	@$(call install,p["build-system"]["requires"] + p["project"]["dependencies"])
	@touch $@

$(TOOLS): $(RUNTIME)
	@echo "Installing the development tools"
	@rm -f .venv/tools-*
	@$(call install,p["project"]["optional-dependencies"]["dev"])
	@touch $@

$(FREQTRADE): .venv/created
	@echo "Installing freqtrade in .venv/freqtrade"
	@$(BIN)/python -m venv --clear .venv/freqtrade
	@.venv/freqtrade/bin/python -m pip --disable-pip-version-check install --quiet \
	  -r tests/freqtrade/requirements.txt
	@touch $@

$(FUZZER): .venv/created
	@echo "Installing schemathesis in .venv/fuzzer"
	@$(BIN)/python -m venv --clear .venv/fuzzer
	@.venv/fuzzer/bin/python -m pip --disable-pip-version-check install --quiet \
	  -c constraints.txt -r tests/fuzz/requirements.txt
	@touch $@

$(GENERATED): $(RUNTIME)
	@rm -f .venv/generated-* .venv/compiled-*
	@find engine schemas -name '*.so' -delete
	@$(BIN)/python -m tapeline.compiled
	@touch $@

$(COMPILED): $(GENERATED)
	@echo "Compiling the engine, which takes about a minute"
	@$(PIP) --no-deps --no-build-isolation --editable .
	@touch $@
