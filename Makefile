# `make demo` and `make test` each set up what they need. See docs/install.md.
PYTHON ?= python3
TORCH ?= torch==2.13.0
VENV ?= .venv
OUT ?= runs/demo
# More flags for the demo's training, such as TRAIN="--steps 2000".
TRAIN ?=
# Limits `make lowest` to some test files.
TESTS ?=
BIN := $(VENV)/bin
PACKAGES := $(VENV)/lib/python*/site-packages
export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
# Set by another environment's ROS wheels, this would keep ours from finding their libraries.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
# With this, every node that starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

# With ROS 2 sourced, use its rclpy. Without, the `all` extra brings one.
WITHOUT_ROS := train,ble,video,web,sweep
EXTRAS ?= $(if $(ROS_DISTRO),$(WITHOUT_ROS),all)
INSTALLED := $(VENV)/installed-$(EXTRAS)
MADE_FOR_ROS := $(VENV)/made-for-sourced-ros
IMPORT_ROS := -c "import rclpy.node, sensor_msgs.msg"
SYSTEM := make gcc gcc-avr arduino-core-avr arduino-mk avrdude libsimavr-dev libelf-dev \
	dbus libosmesa6 git python3-venv
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
TYPE_CHECKS := mypy-linux mypy-win32 mypy-darwin
PLATFORMS := x86_64-manylinux_2_36 aarch64-manylinux_2_36 aarch64-apple-darwin \
	x86_64-pc-windows-msvc
PYTHONS := 3.11 3.12 3.13 3.14

.PHONY: demo setup one-ros system browser test test-long studies lint $(TYPE_CHECKS) colcon platforms lowest jazzy

demo: setup
	@test ! -e $(OUT) || { echo "$(OUT) exists; remove it, or add OUT=another/folder"; exit 1; }
	$(BIN)/sim2real fit car config/car/measurements.csv --out $(OUT)/params.yaml
	$(BIN)/sim2real train car --params $(OUT)/params.yaml --out $(OUT)/training $(TRAIN)
	$(BIN)/sim2real run car_sim params:=$(OUT)/params.yaml policy:=$(OUT)/training/policy.onnx \
		course:=l_track record:=$(OUT)/bag
	$(BIN)/sim2real eval car --policy $(OUT)/training/policy.onnx
	$(BIN)/sim2real plot $(OUT)/bag --out $(OUT)/path.png

setup: $(INSTALLED)

# The venv does not see the system's packages: pip would count apt's colcon and pytest as its own,
# and whatever apt built for numpy 1 fails beside numpy 2. A sourced ROS 2 is on PYTHONPATH anyway.
$(INSTALLED): setup.py package.xml | one-ros
	$(PYTHON) -m venv $(VENV)
	$(if $(findstring train,$(EXTRAS))$(findstring all,$(EXTRAS)),$(BIN)/pip install $(TORCH))
	$(BIN)/pip install --editable ".[$(EXTRAS),test,dev]"
ifdef ROS_DISTRO
# A ROS 2 that lives among its Python's own packages, as in conda, is let in behind ours.
	$(BIN)/python $(IMPORT_ROS) 2>/dev/null || $(PYTHON) -m venv --system-site-packages $(VENV)
	$(BIN)/python $(IMPORT_ROS)
	touch $(MADE_FOR_ROS)
endif
	touch $@

# The libraries of two ROS 2 builds do not mix, and rclpy loads only in the Python it was built for.
one-ros:
ifdef ROS_DISTRO
	$(if $(wildcard $(PACKAGES)/ros_rclpy-*),$(error $(VENV) has a ROS 2 of its own. \
		Remove $(VENV), or use a shell where ROS 2 is not sourced))
	@test -d $(VENV) || $(PYTHON) $(IMPORT_ROS) || { echo "$(PYTHON) cannot load ROS 2" \
		"$(ROS_DISTRO). Source it, and name its Python, as in PYTHON=/usr/bin/python3"; exit 1; }
else
	$(if $(wildcard $(MADE_FOR_ROS)),$(error $(VENV) was made for a sourced ROS 2. \
		Source it, or remove $(VENV)))
endif

# The AVR compiler, the emulator, D-Bus and software OpenGL, on Debian or Ubuntu.
system:
	@! command -v dpkg >/dev/null || dpkg -s $(SYSTEM) >/dev/null 2>&1 || { $(SUDO) apt-get update \
		&& $(SUDO) apt-get install --yes --no-install-recommends $(SYSTEM); }

# Tests that run against the clock mostly wait, and are kept apart from those that fill the cores.
# Naming their files saves each worker the imports of all the others.
REALTIME = $(sort $(shell grep -rl --include "test_*.py" mark.realtime tests))
define tests
$(BIN)/pytest -m "$(1) and not study and not realtime" --numprocesses 2 --dist worksteal
$(BIN)/pytest -m "$(1) and not study and realtime" --numprocesses 3 --dist loadfile $(REALTIME)
endef

test: system setup
	$(call tests,not long)

test-long: system browser setup
	$(call tests,long)

# For the live page's tests, which are skipped without it. Ubuntu has it only as a snap.
browser:
	@command -v chromium >/dev/null || ! grep -qx ID=debian /etc/os-release || { \
		$(SUDO) apt-get update && $(SUDO) apt-get install --yes --no-install-recommends chromium; }

studies: system browser setup
	$(BIN)/pytest -m study --numprocesses 2

lint: $(TYPE_CHECKS) setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports

$(TYPE_CHECKS): mypy-%: setup
	$(BIN)/mypy --platform $* --cache-dir .mypy_cache/$*

colcon: setup
	$(BIN)/colcon build
	$(BIN)/colcon test --return-code-on-test-failure --event-handlers console_direct+

# Checks of the install itself. Run them after a change to setup.py.

# `pip install ".[all]"` resolves on each system, with nothing to compile.
platforms: setup
	for platform in $(PLATFORMS); do for python in $(PYTHONS); do \
		echo "$$platform, Python $$python"; \
		echo "-e .[all]" | MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile - --quiet \
			--only-binary :all: --no-binary empy \
			--python-platform $$platform --python-version $$python >/dev/null || exit 1; \
	done; done

# The tests pass on the oldest versions that setup.py allows.
lowest: system setup
	$(BIN)/uv venv --clear --seed --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --python $(VENV)/lowest --resolution lowest-direct \
		--editable ".[$(EXTRAS),test]"
	$(VENV)/lowest/bin/pytest -m "not realtime" $(TESTS)

# The README's commands and colcon work on a stand-in for Ubuntu with ROS 2 Jazzy from apt.
jazzy:
	PYTHON=$(PYTHON) .ci/jazzy
