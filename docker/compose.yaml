# docker compose -f docker/compose.yaml run --rm usb sim2real doctor car port:=/dev/ttyUSB0
services:
  sim: &sim
    build: {context: .., dockerfile: docker/Dockerfile}
    image: sim2real
    init: true
    # The live page listens on loopback, which is then the host's own. A published port would have
    # it listen on every address, and Docker before 28 lets the local network reach such a port.
    network_mode: host
    volumes: [../runs:/runs]
    environment: {XDG_CONFIG_HOME: /runs/.config}  # where doctor saves the port

  usb:
    <<: *sim
    devices: ["${PORT:-/dev/ttyUSB0}"]
    command: [ros2, launch, sim2real, car_real.launch.py, "port:=${PORT:-/dev/ttyUSB0}"]

  bluetooth:  # through the host's BlueZ
    <<: *sim
    volumes: [../runs:/runs, /run/dbus:/run/dbus:ro]
    security_opt: [apparmor=unconfined]
    command: [sim2real, ports]
