PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
REDIS := .tools/redis/.installed
TERRAFORM := .tools/terraform/.installed
RUNTIME := .tools/runtime/.installed

export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/redis/bin:$(PATH)

.PHONY: demo serve install test lint test-browser simulate chaos bench lock clean

demo: $(VENV) $(REDIS)
	$(BIN)/presubmit-guard demo $(ARGS)

serve: $(VENV) $(REDIS)
	$(BIN)/presubmit-guard serve $(ARGS)

install: $(VENV) $(REDIS) $(TERRAFORM) $(RUNTIME)

test: lint install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-browser: $(VENV) $(REDIS)
	$(BIN)/pytest -m browser --numprocesses 2 --dist loadfile $(ARGS)

simulate: $(VENV)
	$(BIN)/python -m tests.simulation $(ARGS)

chaos: $(VENV) $(REDIS)
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV) $(REDIS)
	@$(BIN)/python -m tests.bench $(ARGS)

# Keeps the versions that are pinned already. ARGS=--upgrade takes the newest.
lock: $(VENV)
	$(BIN)/uv pip compile --quiet --group functions --universal --python-version 3.11 \
		--generate-hashes --no-annotate --custom-compile-command "make lock" -o requirements.txt $(ARGS)

clean:
	rm -rf .venv .tools

# Two installs, because pip refuses an editable package beside hashes.
$(VENV): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps -r requirements.txt
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

# All that a deployed function has, on its version of Python. The tests run Terraform's bundle in it.
$(RUNTIME): requirements.txt | $(VENV)
	rm -rf $(@D)
	$(BIN)/python scripts/install_tools.py $(@D) python=3.13 pip
	$(@D)/bin/pip install --quiet --root-user-action=ignore --no-deps -r requirements.txt
	touch $@

# 7.2 is the version that Memorystore runs.
$(REDIS): | $(VENV)
	$(BIN)/python scripts/install_tools.py $(@D) redis-server=7.2
	touch $@

$(TERRAFORM): | $(VENV)
	$(BIN)/python scripts/install_tools.py $(@D) terraform tflint \
		terraform-provider-google=7 terraform-provider-archive terraform-provider-time
	touch $@
