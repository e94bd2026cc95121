# Each target installs what it lacks, builds into build/ and uses .venv.
# With MLIR_DIR set, no system package is installed: see docs/building.md.

export MLIR_DIR
# pip compiles nothing, so with this each import of a framework would, for seconds.
unexport PYTHONDONTWRITEBYTECODE
PYTHON ?= python3
CLANG_FORMAT ?= $(if $(MLIR_DIR),clang-format,clang-format-22)
CLANG_TIDY ?= $(if $(MLIR_DIR),clang-tidy,clang-tidy-22)
JOBS ?= $(shell nproc)
# The libraries that `make bench` compares with, and its further options.
PEERS ?= openblas,torch,onednn,inductor,onnxruntime,xla
BENCH_FLAGS ?=

VENV := .venv/bin
BUILD := cmake --build build -j $(JOBS)
CXX_FILES = $(shell find benchmarks examples include lib python test tools -name '*.cpp' -o -name '*.h')

.PHONY: help demo build wheel opencl test lint format bench compilers models flows accuracy accelerators cluster loop-nests ptxas cuda-bench opencl-bench docs clean
.PHONY: configure packages test-packages lint-packages
.NOTPARALLEL:

help: ## List the targets.
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 19

demo: configure ## Compile a matrix product, check it and time it beside OpenBLAS.
	$(BUILD) --target mdhc mdhc-python
	@$(VENV)/python benchmarks/demo.py

build: configure ## Build the tools, the Python module and the tests.
	$(BUILD)

wheel: .venv/created ## Build a wheel of the tools and the Python package into dist/.
	$(VENV)/python -m pip wheel --no-deps --wheel-dir dist .

opencl: .venv/opencl.installed ## Install an OpenCL runtime for this processor into .venv.

# pip keeps only one core busy, so it runs beside the build.
test: configure test-packages ## Run the lit, GoogleTest and pytest suites.
	$(MAKE) $(patsubst %,.venv/%.installed,opencl cluster cuda dev flows) & pip=$$!; \
	  $(BUILD); built=$$?; wait $$pip && exit $$built
	$(BUILD) --target check-mdhc
	$(VENV)/pytest -q --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile

lint: configure lint-packages .venv/dev.installed ## Check format, types and clang-tidy's rules.
	@$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	$(BUILD) --target mdhc-headers mdhc-pch
	$(VENV)/python scripts/tidy.py --clang-tidy $(CLANG_TIDY) -j $(JOBS) $(FILES)

format: lint-packages .venv/dev.installed ## Reformat the C++ and Python sources.
	@$(CLANG_FORMAT) -i $(CXX_FILES)
	$(VENV)/ruff check --select I --fix --quiet
	$(VENV)/ruff format

bench: configure $(if $(filter-out openblas,$(PEERS)),.venv/bench.installed) ## Time against libraries.
	$(BUILD) --target mdhc-python
	$(VENV)/python benchmarks/run.py --peers $(PEERS) $(BENCH_FLAGS)

compilers: configure .venv/compilers.installed ## Time five rows against IREE and tuned TVM.
	$(BUILD) --target mdhc-python
	$(VENV)/python benchmarks/compilers.py $(BENCH_FLAGS)

models: configure .venv/bench.installed ## Time whole networks against PyTorch and ONNX Runtime.
	$(BUILD) --target mdhc-python
	$(VENV)/python benchmarks/models.py $(BENCH_FLAGS)

flows: configure .venv/flows.installed ## Time models through TensorFlow, JAX and torch-mlir.
	$(BUILD) --target mdhc-python
	$(VENV)/python benchmarks/flows.py $(BENCH_FLAGS)

opencl-bench: configure opencl ## Time a matrix product on OpenCL beside CLBlast.
	@scripts/install-packages.sh libclblast1
	$(BUILD) --target mdhc
	$(VENV)/python benchmarks/opencl.py $(BENCH_FLAGS)

accuracy: configure ## Test the cost model and the tuner against timings; takes an hour.
	$(BUILD) --target mdhc mdhc-score-rate
	$(VENV)/python benchmarks/accuracy.py $(BENCH_FLAGS)

accelerators: configure .venv/torch.installed ## Time analysis and exploration; simulate the tensor machines.
	$(BUILD) --target mdhc mdhc-python mdhc-analysis-rate
	$(VENV)/python benchmarks/accelerators.py

cluster: configure .venv/cluster.installed ## Simulate queues of jobs on 64 devices.
	$(BUILD) --target mdhc-python
	$(VENV)/python benchmarks/cluster.py $(BENCH_FLAGS)

loop-nests: configure ## Time 30 kernels in C as ported, beside Clang and Polly.
	$(BUILD) --target mdhc mdhc-python
	$(VENV)/python benchmarks/loop_nests.py $(BENCH_FLAGS)

ptxas: configure .venv/cuda.installed ## Assemble the CUDA benchmarks, and fail on a spill.
	$(BUILD) --target mdhc
	$(VENV)/python benchmarks/cuda_assemble.py $(BENCH_FLAGS)

cuda-bench: configure ## Make build/cuda-bench, which times against cuBLAS on a GPU.
	$(BUILD) --target mdhc
	$(VENV)/python benchmarks/cuda_bundle.py $(BENCH_FLAGS)

docs: configure ## Regenerate docs/reference/.
	$(BUILD) --target mdhc-docs

clean: ## Remove build/, dist/ and .venv.
	rm -rf build dist .venv

configure: .venv/build.installed
	@scripts/configure.sh

packages:
	@scripts/install-packages.sh ccache clang-22 cmake libclang-22-dev libclang-cpp22-dev \
	  libgtest-dev libmlir-22-dev libomp-22-dev lld-22 llvm-22-dev llvm-22-tools \
	  mlir-22-tools ninja-build python3-dev python3-venv

test-packages:
	@scripts/install-packages.sh llvm-spirv-14 ocl-icd-libopencl1 oclgrind opencl-c-headers \
	  spirv-tools

lint-packages:
	@scripts/install-packages.sh clang-format-22 clang-tidy-22

# The .pth file makes `import mdhc` find the package that CMake assembles.
.venv/created: | packages
	$(PYTHON) -m venv .venv
	@site=$$($(VENV)/python -c 'import site; print(site.getsitepackages()[0])') && \
	  echo ../../../../build/python > "$$site/mdhc.pth"
	@touch $@

.venv/%.installed: requirements/%.txt requirements/build.txt .venv/created
	$(VENV)/python -m pip install --quiet --no-compile --disable-pip-version-check -r $<
	@touch $@
