PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Modules are compiled on first use, which is quicker than compiling all of them at installation.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-oldest lint docs notebooks benchmarks

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/mien demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

# Every direct dependency at the lowest version that pyproject.toml allows. It downloads gigabytes, so CI leaves it out.
test-oldest: install
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest/bin/python --resolution lowest-direct --editable ".[all,dask]"
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest/bin/python hypothesis ipykernel nbclient pybvh pytest pytest-xdist
	OMP_NUM_THREADS=1 $(VENV)-oldest/bin/pytest -q -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[docs]"
	$(BIN)/mkdocs build

# Run the notebooks, and keep their results in them.
notebooks: install
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python notebooks/refresh.py

# make benchmarks DATA=folder; docs/benchmarks.md says what the folder holds.
benchmarks: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	for name in causes papers prediction labels bouts watching generation world moves characters images speech speed scaling growth; do \
		$(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; \
	done
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/pip install --quiet --constraint constraints.txt --editable ".[peers]"
	for name in shapes forecasts panels pretrained; do $(VENV)-peers/bin/python benchmarks/$$name.py "$(DATA)" || exit; done
