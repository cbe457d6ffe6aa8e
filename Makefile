# Needs Python 3.11 to 3.14 and Node 20+. Everything else is installed into this folder on first use.

PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11 python,$(shell \
	$(name) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null && echo $(name))))
UV := .tools/bin/uv
BIN := .venv/bin
SYNCED := .venv/.synced
NODE_MODULES := web/node_modules/.package-lock.json
WEB_APP := src/oncall_memory/static/index.html
# Folders are listed too, so that deleting a file also counts as a change.
WEB_SOURCES := $(shell find web/* \( -name node_modules -o -name schema.d.ts \) -prune -o -print)

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
.PHONY: help setup demo test test-quick lint format bench

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1:\2/p' Makefile | awk -F: '{printf "make %-11s %s\n", $$1, $$2}'

setup: $(SYNCED) $(WEB_APP) ## Install the dependencies and build the web app

demo: setup ## Serve the sample history (ARGS="--port 9000" passes options on)
	$(BIN)/oncall serve --demo $(ARGS)

# Split by file, since the tests of one file may share servers of their own.
test: setup ## Run every test
	cd web && npm test
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-quick: $(SYNCED) $(NODE_MODULES) ## Run the tests that need no server, browser or model
	cd web && npm test
	$(BIN)/pytest -m "not services and not slow" --ignore tests/browser $(ARGS)

lint: $(SYNCED) $(NODE_MODULES) ## Check style, types and import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cd web && npm run lint && npm run typecheck

format: $(SYNCED) $(NODE_MODULES) ## Format the Python and web sources
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	cd web && npm run format

bench: $(SYNCED) ## Run the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

# The system's certificates, so that it also works behind a proxy with its own authority.
$(SYNCED): pyproject.toml uv.lock
	@test -n "$(PYTHON)" || { echo "Python 3.11 to 3.14 is needed. Name it: make PYTHON=/path/to/python" >&2; exit 1; }
	"$(PYTHON)" scripts/install_uv.py $(UV)
	$(UV) sync --locked --inexact --compile-bytecode --system-certs --python "$(PYTHON)"
	@touch $@

$(NODE_MODULES): web/package.json web/package-lock.json
	@node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null \
		|| { echo "Node 20 or newer, with npm, is needed to build the web app." >&2; exit 1; }
	cd web && npm ci --include=dev --no-audit --no-fund
	@touch $@

$(WEB_APP): $(NODE_MODULES) $(WEB_SOURCES)
	cd web && npm run build
