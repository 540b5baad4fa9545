# The interpreter for a new .venv: 3.11 or newer.
PYTHON ?= python3
# What pip is given for PyTorch. The README shows how to ask for the small CPU build.
TORCH ?= torch==2.13.0
# STUDY may be a study file, a bundled study's name, or `suite`. Without it: brca, and a small study
# of each kind of outcome.
STUDIES := $(if $(STUDY),"$(STUDY)",brca crc_sinha infants_he pdac_osipov)

RUN := .venv/bin/python -m
# Named after this folder, so that a moved or copied checkout installs itself again.
INSTALLED := .venv/installed-$(firstword $(shell pwd | cksum))

.PHONY: benchmark test ui lint install calibration perf test-oldest lock

benchmark: $(INSTALLED)
	$(RUN) fusebench run $(STUDIES) --out results

test: $(INSTALLED)
	$(RUN) pytest -n 2 --dist worksteal

ui: $(INSTALLED)
	$(RUN) fusebench ui $(if $(PORT),--port $(PORT))

lint: $(INSTALLED)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	.venv/bin/python .venv/bin/lint-imports

install: $(INSTALLED)

calibration: $(INSTALLED)
	.venv/bin/python benchmark/perf/calibration.py

# COHORTS: the folder of public cohorts that docs/performance.md describes.
perf: $(INSTALLED)
	.venv/bin/python benchmark/perf/scale.py
	.venv/bin/python benchmark/perf/interfaces.py
	.venv/bin/python benchmark/perf/loading.py
	.venv/bin/python benchmark/perf/cluster.py
ifdef COHORTS
	.venv/bin/python benchmark/perf/released.py "$(COHORTS)"
	.venv/bin/python benchmark/perf/peers.py "$(COHORTS)"
	.venv/bin/python benchmark/perf/accuracy.py "$(COHORTS)"
endif

# The tests again, with every direct dependency at its lower bound.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet $(TORCH)
	sed -n 's/^ *"\([a-z][^" ]*\)>=\([^"]*\)",$$/\1==\2/p' pyproject.toml | grep -v ^torch > .venv-oldest/oldest.txt
	.venv-oldest/bin/python -m pip install --quiet -r .venv-oldest/oldest.txt -e ".[dev]"
	.venv-oldest/bin/python -m pytest -n 2 --dist worksteal

# Pin what .venv holds now.
lock: $(INSTALLED)
	$(RUN) pip freeze --exclude-editable | grep -viE '^(torch|triton|nvidia|cuda)' > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fusebench needs Python 3.11 or newer: set PYTHON.")'
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	$(RUN) pip install --quiet -c constraints.txt $(TORCH)
	$(RUN) pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
