# `make demo` and `make test` each set up what they need. See docs/install.md.
PYTHON ?= python3
TORCH ?= torch==2.13.0
VENV ?= .venv
OUT ?= runs/demo
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
# Set by another environment's ROS wheels, this would keep ours from finding their libraries.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE

# With ROS 2 sourced, use its rclpy. Without, the `all` extra brings one.
WITHOUT_ROS := train,ble,video,sweep
EXTRAS := $(if $(ROS_DISTRO),$(WITHOUT_ROS),all)
SYSTEM := make gcc gcc-avr arduino-core-avr arduino-mk avrdude libsimavr-dev libelf-dev \
	dbus libosmesa6 git
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo setup system test lint colcon

demo: setup
	@test ! -e $(OUT) || { echo "$(OUT) exists; remove it, or add OUT=another/folder"; exit 1; }
	$(BIN)/sim2real fit car config/car/measurements.csv --out $(OUT)/params.yaml
	$(BIN)/sim2real train car --params $(OUT)/params.yaml --out $(OUT)/training
	$(BIN)/sim2real run car_sim params:=$(OUT)/params.yaml policy:=$(OUT)/training/policy.onnx \
		course:=l_track record:=$(OUT)/bag
	$(BIN)/sim2real eval car --policy $(OUT)/training/policy.onnx
	$(BIN)/sim2real plot $(OUT)/bag --out $(OUT)/path.png

setup: $(VENV)/installed

$(VENV)/installed: setup.py package.xml
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)
	$(BIN)/pip install $(TORCH)
	$(BIN)/pip install --editable ".[$(EXTRAS),test,dev]"
	touch $@

# The AVR compiler, the emulator, D-Bus and software OpenGL, on Debian or Ubuntu.
system:
	@! command -v dpkg >/dev/null || dpkg -s $(SYSTEM) >/dev/null 2>&1 || { $(SUDO) apt-get update \
		&& $(SUDO) apt-get install --yes --no-install-recommends $(SYSTEM); }

# Tests that run against the clock get the machine to themselves.
test: system setup
	$(BIN)/pytest -m "not realtime" --numprocesses 2 --dist loadfile
	$(BIN)/pytest -m realtime

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

colcon: setup
	$(BIN)/colcon build
	$(BIN)/colcon test --return-code-on-test-failure
	$(BIN)/colcon test-result | grep -E 'Summary: [1-9][0-9]* tests?, 0 errors, 0 failures'
