PYTHON ?= python3
BIN := .venv/bin
RELEASED := 76fdece46622dbaa2345f9bf13836deb813736b1
BUNDLE := dist/inspkg-windows.zip
WINDOWS_TESTS := tests/windows tests/deploy tests/fleet tests/line tests/admin/test_backup.py \
	$(addprefix tests/gates/, sources/test_folders.py sources/test_tables.py models/test_staging.py) \
	$(addprefix tests/scenarios/test_, damaged_journal.py files_from_the_plant.py first_release.py fixtures.py) \
	$(addprefix tests/service/test_, calls.py review.py watched_folder.py)
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test long-tests endurance floors installs bundle windows benchmark lint

demo: .venv/.product
	$(BIN)/inspkg demo

# The tests start hundreds of processes, and each would compile the source again without bytecode.
test: .venv/.tools .venv/.released
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal -m "not long and not slow"

# The real models, killed processes and full disks.
long-tests: .venv/.tools
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal -m "long and not slow"

# Minutes long, and for Linux: docs/testing.md has the results.
endurance: .venv/.tools floors installs
	$(BIN)/python tests/support/crashes.py random 1000
	for reader in package delivery receipts invitation; do $(BIN)/python tests/support/fuzz.py $$reader 5000 || exit; done
	INSPKG_TEST_STORIES=100 INSPKG_TEST_STRIDE=1 $(BIN)/pytest -n auto tests/scenarios/test_model_of_sites.py tests/scenarios/test_crashes.py
	$(BIN)/pytest -n auto -m slow
	INSPKG_TEST_BACKENDS=all $(BIN)/pytest -n auto -m backends
	.ci/clients
	$(MAKE) windows WINDOWS_TESTS=tests

# The tests, with the lowest version of each dependency that pyproject.toml allows.
floors: .venv/.tools .venv/.released
	$(BIN)/python -m venv --clear .venv/floors
	$(BIN)/uv pip compile --quiet --python .venv/floors --resolution lowest-direct --extra server --extra opcua \
		--output-file .venv/floors/versions.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/floors --constraints .venv/floors/versions.txt --editable ".[dev]"
	cp -R .venv/released .venv/floors/
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 .venv/floors/bin/pytest -n auto --dist worksteal

# Each way to install that the manual shows, with real plugins and builds of onnxruntime.
installs: .venv/.tools
	$(BIN)/pytest tests/installs/check_installs.py

# One ZIP for Windows PCs that have no Python. The build needs Linux and micromamba.
bundle: .venv/.tools
	$(BIN)/python -m bundle $(BUNDLE)

# The bundle under Wine: first as people use it, and then with the tests that touch files.
windows: bundle .venv/.released
	$(BIN)/pytest tests/windows/check_bundle.py
	$(BIN)/python tests/support/wine.py $(BUNDLE) -n auto --dist worksteal $(WINDOWS_TESTS)

# Half an hour, for Linux, and with INSPKG_TEST_DATA. It writes the first table in docs/speed.md.
benchmark: .venv/.tools .venv/peer .venv/yolo
	$(BIN)/python benchmarks/speed.py "$(INSPKG_TEST_DATA)" .venv/peer/bin/python .venv/yolo/bin/python $(JOBS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.tools: .venv/.product constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# The first release, for tests/support/released.py. Without its commit, as in a source archive, those tests are skipped.
.venv/.released: .venv/.tools
	@if git cat-file -e $(RELEASED) 2>/dev/null; then \
		set -e; source=$$(mktemp -d); trap 'rm -rf "$$source"' EXIT; \
		git archive $(RELEASED) | tar -x -C "$$source"; \
		rm -rf .venv/released; \
		$(BIN)/pip install --quiet --no-index --no-deps --no-build-isolation --target .venv/released "$$source"; \
		touch $@; \
	else \
		echo "The git history has no commit $(RELEASED), so the first release is not installed."; \
	fi

.venv/peer: .venv/.product
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --constraint constraints.txt mlflow==3.19.0 model-signing certifi pyopenssl \
		onnxruntime opencv-python-headless pandas pillow
	touch $@

# It is apart from the other peers, because ultralytics needs another build of OpenCV.
.venv/yolo: .venv/.product
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --constraint constraints.txt ultralytics==8.4.190 sahi==0.12.8 onnx onnxruntime
	touch $@
