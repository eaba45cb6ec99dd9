PYTHON ?= python3

VENV_PYTHON := $(CURDIR)/.venv/bin/python
PIP := "$(VENV_PYTHON)" -m pip --quiet --disable-pip-version-check
PYTHON_SOURCES := $(wildcard python/upwell/*.py python/upwell/*.pyi)

.PHONY: all demo test soak wheel bench lint clean
# The targets share build/, and Ninja uses every core by itself.
.NOTPARALLEL:

# Builds what has changed and installs it into .venv. The argument says whether to build the tests.
define build
	cmake -S . -B build -G Ninja -Wno-dev --log-level=WARNING -DUPWELL_PYTHON=ON -DUPWELL_TESTS=$(1) \
	  -DPython_EXECUTABLE="$(VENV_PYTHON)" -DCMAKE_INSTALL_MESSAGE=NEVER
	cmake --build build
	cmake --install build --prefix \
	  "$$("$(VENV_PYTHON)" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')"
endef

all: .venv/dev-tools .venv/package
	$(call build,ON)

demo: .venv/package
	$(call build,OFF)
	.venv/bin/python examples/demo.py

test: all
	ctest --test-dir build --output-on-failure --no-tests=error --timeout 600 --parallel "$$(nproc)"
	.venv/bin/python -m pytest tests/python
	.venv/bin/python scripts/with_ray.py .venv/bin/python -m pytest tests/ray

soak: all
	UPWELL_SOAK=1 build/tests/fault_sweep --gtest_brief=1
	UPWELL_SOAK=1 .venv/bin/python -m pytest tests/python/test_real_processes*.py tests/python/test_damage.py
	UPWELL_VIEW_SEEDS=0:1000 .venv/bin/python -m pytest tests/python/test_views_generated.py
	scripts/sanitize address
	scripts/sanitize thread
	scripts/check_cmake_package

wheel: .venv/build-tools
	$(PIP) wheel --no-deps --no-build-isolation --config-settings build-dir=build --wheel-dir dist .
	@ls dist/*.whl

bench: .venv/dev-tools .venv/package
	$(call build,OFF)
	.venv/bin/python bench/run.py

lint: all
	scripts/lint

clean:
	rm -rf .venv build dist

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/build-tools: requirements-dev.txt | .venv/pyvenv.cfg
	$(PIP) install $$(grep -E '^(nanobind|pyarrow|scikit-build-core)==' requirements-dev.txt)
	touch $@

.venv/dev-tools: .venv/build-tools
	$(PIP) install --requirement requirements-dev.txt
	touch $@

# The Python files and the command's entry point. `build` adds the compiled parts.
.venv/package: .venv/build-tools pyproject.toml $(PYTHON_SOURCES)
	$(PIP) install --no-deps --no-build-isolation --force-reinstall \
	  --config-settings wheel.cmake=false .
	touch $@
