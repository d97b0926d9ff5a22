PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PACKAGES := packages/socialnav-env packages/socialnav-agents
# Runs are never overwritten, so each demo gets a folder of its own.
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)
MINUTES ?= 10
SCALE ?= laptop
SEEDS ?= 2
API := build/api

.PHONY: demo results reproduce test lint api bench gpu-check install

demo: install
	$(BIN)/socialnav train forecast --minutes $(MINUTES) --out $(DEMO)
	$(BIN)/socialnav evaluate $(DEMO) --out $(DEMO)/val

# Run either of these two again to carry on.
results: install
	$(BIN)/python benchmarks/results.py

reproduce: install
	$(BIN)/socialnav reproduce --scale $(SCALE) --seeds $(SEEDS) --out runs/reproduce-$(SCALE)

test: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: .venv/dev-installed
	$(BIN)/pdoc --docformat google --output-directory $(API) \
		socialnav_env socialnav_env.evaluation socialnav_agents
	@echo "Open $(API)/index.html"

# HABITAT_PYTHON names a Python that has habitat-sim, to time and test it too.
bench: install
	$(BIN)/pip install -c constraints.txt $(PACKAGES:%=-e '%[onnx]')
	$(BIN)/python benchmarks/speed.py $(if $(HABITAT_PYTHON),--habitat-python $(HABITAT_PYTHON))
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/terms.py
	$(BIN)/python benchmarks/people.py
	$(BIN)/python benchmarks/lidar.py
	$(BIN)/python benchmarks/planners.py
	$(BIN)/python benchmarks/learner.py
	$(BIN)/python benchmarks/export.py
	$(BIN)/python benchmarks/scans.py
	$(BIN)/python benchmarks/perception.py
	$(BIN)/python benchmarks/endurance.py
	$(BIN)/python benchmarks/sampling.py

# Installs nothing. It uses PYTHON if that is given, or else .venv, or else python3.
GPU_PYTHON := $(if $(filter file,$(origin PYTHON)),$(or $(wildcard $(BIN)/python),python3),$(PYTHON))
gpu-check:
	$(GPU_PYTHON) benchmarks/gpu_check.py $(FLAGS)

# EXTRAS names those of socialnav-env, as in `make install EXTRAS=cuda,basis`.
install: .venv/installed
	$(if $(EXTRAS),$(BIN)/pip install -c constraints.txt -e 'packages/socialnav-env[$(EXTRAS)]')

.venv/installed: constraints.txt $(PACKAGES:%=%/pyproject.toml)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt $(PACKAGES:%=-e %)
	touch $@

.venv/dev-installed: .venv/installed requirements-dev.txt
	$(BIN)/pip install -c constraints.txt -r requirements-dev.txt
	touch $@
