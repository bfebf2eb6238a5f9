# Each target builds the environment that it needs under .venv/.
PYTHON ?= python3
CASES ?= 2000
SCALE_TESTS := tests/test_scale.py tests/frameworks
RUN := .venv/run/bin
TEST := .venv/test/bin
export RECORDKIT_MXNET_PYTHON ?= $(CURDIR)/.venv/mxnet/bin/python

unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-model test-scale test-tfds test-view test-vision lint bench fuzz docs testdata check-install clean

demo: .venv/run/ready
	rm -rf demo-output
	$(RUN)/recordkit coco2tfrecord testdata/shapes/instances_train.json -o demo-output/shards
	$(RUN)/recordkit audit demo-output/shards
	$(RUN)/recordkit audit testdata/faulty --html demo-output/report.html; test $$? -eq 1
	@echo "The last audit found the faults planted in testdata/faulty. Open demo-output/report.html to see them."

test: .venv/test/ready .venv/judges
	$(TEST)/python -m pytest -n 2 --dist loadfile $(addprefix --ignore ,$(SCALE_TESTS) tests/viewer/slow) $(ARGS)

test-scale: .venv/test/ready .venv/judges
	$(TEST)/python -m pytest -n 2 --dist loadfile $(SCALE_TESTS) $(ARGS)

test-model: .venv/test/ready
	RECORDKIT_MODEL_CASES=$(CASES) $(TEST)/python -m pytest -n 2 tests/model $(ARGS)

test-tfds: .venv/test/ready
	$(TEST)/python -m pytest tests/tfds $(ARGS)

test-view: .venv/test/ready .venv/judges
	$(TEST)/python -m pytest -n 2 --dist loadfile tests/viewer/slow $(ARGS)

test-vision: .venv/vision/ready
	.venv/vision/bin/python -m pytest tests/vision $(ARGS)

lint: .venv/test/ready node_modules/.package-lock.json
	$(TEST)/ruff check .
	$(TEST)/ruff format --check .
	$(TEST)/mypy
	$(TEST)/lint-imports
	npm run --silent lint

bench: .venv/test/ready .venv/judges
	@test -n "$(COCO)" || { echo "usage: make bench COCO=FOLDER [ARGS='--only audit']"; exit 2; }
	.venv/mxnet/bin/pip install --quiet torch==2.13.0 numpy==1.23.5
	test -d .venv/dali || $(PYTHON) -m venv .venv/dali
	.venv/dali/bin/pip install --quiet nvidia-dali-cuda120 numpy
	$(TEST)/python -m scripts.bench $(COCO) $(ARGS)

fuzz: .venv/test/ready
	$(TEST)/pip install --quiet atheris
	$(TEST)/python -m scripts.fuzz $(ARGS)

docs: .venv/test/ready
	$(TEST)/python -m scripts.reference

testdata: .venv/test/ready .venv/judges
	$(TEST)/python -m scripts.testdata

check-install:
	$(PYTHON) -m scripts.check_install $(ARGS)

clean:
	rm -rf .venv node_modules .bench .fuzz demo-output

.venv/run/ready: pyproject.toml
	$(PYTHON) -m venv .venv/run
	$(RUN)/pip install --quiet --editable .
	touch $@

# Model Garden's decoder and converter need only TensorFlow, and its other dependencies are many.
.venv/test/ready: pyproject.toml tests/requirements.txt
	$(PYTHON) -m venv .venv/test
	$(TEST)/pip install --quiet --editable . --requirement tests/requirements.txt
	$(TEST)/pip install --quiet --no-deps tf-models-official==2.20.0
	touch $@

.venv/vision/ready: pyproject.toml tests/vision/requirements.txt
	$(PYTHON) -m venv .venv/vision
	.venv/vision/bin/pip install --quiet --editable . --requirement tests/vision/requirements.txt
	touch $@

# Only for checking the viewer's page, which is shipped as it is written.
node_modules/.package-lock.json: package-lock.json
	npm ci --silent

.venv/judges: scripts/install_judges.sh
	sh scripts/install_judges.sh
	touch $@
