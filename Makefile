PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4

.PHONY: demo test quick bounds check docs bench variety

demo: .venv/installed
	$(BIN)/sgd train sample_data/cancer_train.csv -o cancer.sgd
	$(BIN)/sgd evaluate sample_data/cancer_test.csv -m cancer.sgd
	$(BIN)/sgd train sample_data/flights_train.parquet --target arr_delay -o flights.sgd
	$(BIN)/sgd evaluate sample_data/flights_test.parquet -m flights.sgd
	$(BIN)/sgd predict sample_data/flights_test.csv -m flights.sgd --keep carrier,dest,arr_delay | head -n 6

test: .venv/installed-dev
	$(PYTEST)

quick: .venv/installed-dev
	$(PYTEST) -m 'not slow'

# The kernels check every index. The tests of signals, clusters and S3 would show nothing more of them.
bounds: .venv/installed-dev
	SGD_CHECK_BOUNDS=1 $(PYTEST) $(foreach name,unattended cluster s3,--ignore tests/test_$(name).py)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python docs/reference.py | diff docs/commands.md -

docs: .venv/installed
	$(BIN)/python docs/reference.py > docs/commands.md

# The peers live in an environment of their own, beside sgd as a user would install it.
bench variety: .venv-bench/installed
	.venv-bench/bin/pip install -q --force-reinstall --no-deps .
	.venv-bench/bin/python benchmarks/$(if $(filter bench,$@),run,variety).py $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q sgdcli
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -r benchmarks/requirements.txt .
	touch $@
