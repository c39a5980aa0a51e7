# The Python package as pip installs it.

WHEELS := build/wheel

.PHONY: wheel test-wheel test-git-install

## A wheel that holds the library with its CUDA kernels, in build/wheel.
wheel: library
	rm -rf $(WHEELS)
	RADDLE_WHEEL_LIBRARY=$(RADDLE_LIBRARY) $(PYTHON) -m pip wheel --quiet --no-deps -w $(WHEELS) .

test-wheel: library $(VENV)/.installed
	$(VENV)/bin/python -m pytest bindings/python/tests/test_wheel.py -m packaging

## It compiles the last commit again, for the CPU.
test-git-install: $(VENV)/.installed
	$(VENV)/bin/python -m pytest bindings/python/tests/test_wheel.py -m source_build

gpu-bundle: wheel
test: test-wheel
test-all: test-git-install
