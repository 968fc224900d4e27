# Never built: the project's tests have no Docker engine. It runs the set-up that they do test.
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
WORKDIR /sim2real
COPY . .
RUN source /opt/ros/jazzy/setup.bash && make system setup && .venv/bin/colcon build
ENV PATH=/sim2real/.venv/bin:$PATH
WORKDIR /runs
ENTRYPOINT ["/ros_entrypoint.sh", "bash", "-c", "source /sim2real/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "sim2real", "car_sim.launch.py"]
