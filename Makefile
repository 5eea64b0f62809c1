PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install -qq --disable-pip-version-check --no-deps

# A sourced ROS brings rclpy, built against NumPy 1.26. Without one, the ROS wheels stand in.
ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
LOCK := requirements/jazzy.txt
else
LOCK ?= requirements/base.txt
ROS_LOCK := requirements/ros.txt
endif

# These run alone, since on a busy machine the guard rightly stops the emulated robots.
REAL_TIME_TESTS := src/ethobot/test/hardware

.PHONY: demo test install lint bench lock

demo: install
	$(BIN)/ethobot run towing

test: .venv/dev.done
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --ignore=$(REAL_TIME_TESTS) $(PYTEST_FLAGS)
	$(BIN)/python -m pytest $(REAL_TIME_TESTS) $(PYTEST_FLAGS)

install: .venv/install.done

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench.done
	set -e; for script in benchmarks/$(or $(ONLY),[a-z])*.py; do \
	    echo "== $$script"; $(BIN)/python $$script; \
	done

.venv/install.done: pyproject.toml $(LOCK) $(ROS_LOCK) $(wildcard launch/*.py src/*/libexec/* src/*/config/* src/*/worlds/*)
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(PIP) -r $(LOCK)
	$(if $(ROS_LOCK),$(PIP) --require-hashes -r $(ROS_LOCK))
	$(PIP) --no-build-isolation --editable .
	touch $@

.venv/%.done: requirements/%.txt .venv/install.done
	$(PIP) -r $<
	touch $@

lock:
	requirements/update

-include gazebo.mk
