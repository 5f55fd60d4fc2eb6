BIN := .venv/bin
LOCAL_UV := .tools/bin/uv
UV := $(shell command -v uv || echo $(LOCAL_UV))
# Trust the system's certificates, as pip does, so that a package proxy works.
export UV_SYSTEM_CERTS ?= 1

.PHONY: install quickstart test lint pytest
install: .venv/installed

# Outside the checkout, a pyenv shim does not require the version in .python-version.
$(LOCAL_UV):
	cd / && python3 -m pip install --quiet --root-user-action=ignore --target "$(CURDIR)/.tools" uv==0.14.0

# uv downloads the Python of .python-version if the machine lacks it.
.venv/installed: pyproject.toml uv.lock .python-version | $(UV)
	$(UV) sync --locked --inexact
	touch $@

quickstart: install
	$(BIN)/hcl-amr train jobs/quickstart.yaml
	printf '%s\n' "Nadia wants to visit Lisbon in May." "The children did not eat three apples." \
		| $(BIN)/hcl-amr parse models:/quickstart@champion

test: install
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
