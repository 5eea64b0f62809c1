# Included by the Makefile. Nothing here touches .venv.

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell which $(tool) 2>/dev/null)))
GAZEBO_PIP := .gazebo/bin/python -m pip install -qq --disable-pip-version-check --no-deps

# A sourced ROS is for another Python, and its libraries would shadow this environment's.
gazebo test-gazebo: export PYTHONPATH :=
gazebo test-gazebo: export LD_LIBRARY_PATH :=
gazebo test-gazebo: export AMENT_PREFIX_PATH :=

.PHONY: gazebo test-gazebo

gazebo: .gazebo/install.done

test-gazebo: .gazebo/dev.done
	ETHOBOT_NEEDS_GAZEBO=1 .gazebo/bin/python -m pytest --numprocesses=2 src/ethobot/test/test_gazebo.py $(PYTEST_FLAGS)

.gazebo/conda.done: environment.yml
	@test -n "$(CONDA)" || { echo "make gazebo needs micromamba, mamba or conda" >&2; exit 1; }
	rm -rf .gazebo
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.gazebo" --file environment.yml
	touch $@

.gazebo/install.done: .gazebo/conda.done pyproject.toml requirements/base.txt requirements/ros.txt $(wildcard launch/*.py src/*/libexec/* src/*/config/* src/*/worlds/*)
	$(GAZEBO_PIP) -r requirements/base.txt
	$(GAZEBO_PIP) --require-hashes -r requirements/ros.txt
	$(GAZEBO_PIP) --no-build-isolation --editable .
	touch $@

.gazebo/dev.done: requirements/dev.txt .gazebo/install.done
	$(GAZEBO_PIP) -r $<
	touch $@
