# Every target installs what it needs: uv into .tools, then the locked packages into .venv.
UV := .tools/bin/uv
RUN := $(UV) run --locked

.PHONY: demo test lint examples benchmark

demo: $(UV)
	$(RUN) bayesval demo

test: $(UV)
	$(RUN) pytest --numprocesses 2 --dist worksteal

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

examples: $(UV)
	$(RUN) python docs/examples.py

benchmark: $(UV)
	$(RUN) --group benchmark python -m benchmarks.estimator

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
