# Programs that embed the installed library, and their tests. See docs/languages.md and docs/mpi.md.

MPI_EXAMPLES := $(patsubst examples_c/mpi/%.c,build/bin/mpi-%,$(wildcard examples_c/mpi/*.c))
CUDA_INCLUDE = $$(dirname "$$(command -v $(CUDA_COMPILER))")/../include
EMBEDDING_BUNDLE := build/embedding-bundle
INSTALLED_TESTS = $(WITH_TOOLCHAINS) $(VENV)/bin/python -m pytest tests/installed
CUSTATEVEC ?= .tools/custatevec/cuquantum
# Java's example needs JNA. Without a jar of the machine's own, Debian's is unpacked.
FETCHED_JNA := .tools/jna/usr/share/java/jna.jar
JNA ?= $(or $(wildcard /usr/share/java/jna.jar),$(FETCHED_JNA))

.PHONY: mpi-examples bench-host test-installed test-languages embedding-bundle

## The programs of examples_c/mpi, as build/bin/mpi-NAME.
mpi-examples: library need-mpicc
	$(MAKE) --no-print-directory $(MPI_EXAMPLES)

build/bin/mpi-%: examples_c/mpi/%.c $(wildcard examples_c/*.h examples_c/mpi/*.h) include/raddle.h
	mkdir -p build/bin
	$(WITH_TOOLCHAINS) mpicc -std=c11 $(WARNINGS) $< $(LINK) -o $@

## The cuStateVec example. What cuStateVec itself needs, cuBLAS and NVML, is found when it runs.
build/bin/expectation: examples_c/custatevec/expectation.c examples_c/common.h include/raddle.h \
		$(CUSTATEVEC)/include/custatevec.h $(TOOLKIT)
	mkdir -p build/bin
	$(CC) -std=c11 $(WARNINGS) -isystem $(CUSTATEVEC)/include -isystem "$(CUDA_INCLUDE)" $< $(LINK) \
		$(CUSTATEVEC)/lib/libcustatevec.so.1 -Wl,--allow-shlib-undefined -o $@

build/bin/host-cost: $(wildcard bench/host_cost/*) examples_c/common.h include/raddle.h $(TOOLKIT)
	mkdir -p build/bin
	$(CC) -std=c11 $(WARNINGS) -isystem "$(CUDA_INCLUDE)" $(filter %.c,$^) $(LINK) -ldl \
		-Wl,--export-dynamic -o $@

## What each operation's run costs the host beyond its launches. It needs a GPU.
bench-host: library
	$(MAKE) --no-print-directory build/bin/host-cost
	build/bin/host-cost

test: test-installed
test-all: test-languages

## Installing, CMake, pkg-config, raddle.hpp and MPI.
test-installed: library $(VENV)/.installed need-cmake need-pkg-config need-mpicc
	$(MAKE) --no-print-directory build/bin/host-cost
	CUDA_INCLUDE="$(CUDA_INCLUDE)" $(INSTALLED_TESTS) --ignore tests/installed/test_languages.py

## The examples in Go, JavaScript, Java, Julia and Rust. It also builds the cuStateVec one.
test-languages: library $(VENV)/.installed need-pkg-config need-go need-npm need-javac need-julia $(JNA)
	$(MAKE) --no-print-directory build/bin/expectation
	BACKENDS=$(BACKENDS) JNA='$(abspath $(JNA))' $(INSTALLED_TESTS)/test_languages.py

## The archive of `make dist` and programs that use it, for a GPU host. There, run ./check.
embedding-bundle: dist
	$(MAKE) --no-print-directory $(addprefix build/bin/,first demo merge host-cost expectation)
	rm -rf $(EMBEDDING_BUNDLE)
	mkdir -p $(EMBEDDING_BUNDLE)/bin
	cp $(addprefix build/bin/,first demo merge host-cost expectation) $(EMBEDDING_BUNDLE)/bin
	cp -a build/dist/$(DIST).tar.gz examples_c $(EMBEDDING_BUNDLE)
	cp tests/gpu/check-embedding $(EMBEDDING_BUNDLE)/check

$(FETCHED_JNA):
	@command -v apt-get >/dev/null || { echo "error: JNA is needed: set JNA to its jar" >&2; exit 1; }
	rm -rf .tools/jna && mkdir -p .tools/jna
	cd .tools/jna && fetch() { apt-get -qq download libjna-java libjna-jni; } && \
		{ fetch || { apt-get -qq update && fetch; }; } && \
		dpkg -x libjna-jni_*.deb . && dpkg -x libjna-java_*.deb .

.tools/custatevec/cuquantum/include/custatevec.h:
	$(PYTHON) -m pip install --quiet --no-deps --target .tools/custatevec custatevec-cu13==1.10.0
