"""The car's two radios, each relaying to a serial port."""

import asyncio
import re
import select
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import serial
from dbus_fast import DBusError, PropertyAccess
from dbus_fast.aio import MessageBus
from dbus_fast.service import ServiceInterface, dbus_property, method

ADAPTER, ADDRESS, NAME = "/org/bluez/hci0", "AA:BB:CC:00:11:22", "ELEGOO BT16"
DEVICE = f"{ADAPTER}/dev_{ADDRESS.replace(':', '_')}"
SERVICE = f"{DEVICE}/service0010"


@contextmanager
def wifi_relay(port):
    """The kit's ESP32: frames only, and it drops a host that sends no heartbeat for 4 s."""

    def serve():
        host, _ = listener.accept()
        with host, serial.Serial(port, timeout=0) as uart:
            heard, beat, pending = time.monotonic(), 0, b""
            uart.write(b"{Factory}{WA_OK}")
            while (now := time.monotonic()) < heard + 4:
                if now > beat:
                    beat = now + 1
                    host.sendall(b"{Heartbeat}")
                ready = select.select([host, uart], [], [], 0.1)[0]
                if uart in ready:
                    *frames, pending = (pending + uart.read(999)).split(b"}")
                    host.sendall(b"".join(frame + b"}" for frame in frames))
                if host in ready:
                    if not (data := host.recv(999)):
                        break
                    for frame in re.findall(rb"\{.*?\}", data):
                        if frame == b"{Heartbeat}":
                            heard = now
                        else:
                            uart.write(frame)
            uart.write(b'{"N":100}')

    def serve_until_dropped():
        try:
            serve()
        except OSError:
            return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_until_dropped, daemon=True).start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"


def _interface(name, properties, **methods):
    """A D-Bus interface with read-only properties, as (signature, value), and some methods."""

    def getter(key, signature):
        def get(self):
            return self.values[key]

        get.__name__, get.__annotations__ = key, {"return": signature}
        return dbus_property(PropertyAccess.READ)(get)

    def caller(key, signature, function):
        async def call(self, *arguments):
            await function(*arguments)

        async def with_none(self):
            await call(self)

        async def with_one(self, a):
            await call(self, a)

        async def with_two(self, a, b):
            await call(self, a, b)

        chosen = (with_none, with_one, with_two)[len(signature)]
        chosen.__name__, chosen.__annotations__ = key, dict(zip("ab", signature, strict=False))
        return method()(chosen)

    def change(self, **values):
        self.values.update(values)
        self.emit_properties_changed(values)

    members = {key: getter(key, signature) for key, (signature, _) in properties.items()}
    members |= {key: caller(key, *each) for key, each in methods.items()}
    values = {key: value for key, (_, value) in properties.items()}
    kind = type(name, (ServiceInterface,), {**members, "change": change, "values": values})
    return kind(f"org.bluez.{name}")


class FakeBlueZ:
    """BlueZ with one UART module: 20 bytes a packet, and slow acknowledgements one at a time."""

    def __init__(self, port, acknowledgement, flags):
        self.writes, self._busy = [], False
        self._port, self._acknowledgement, self._flags = port, acknowledgement, flags
        self._uart, self._buffer = None, b""
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    async def export(self, address):
        async def nothing(*_):
            return

        def characteristic(short, flags, **methods):
            uuid = f"0000{short}-0000-1000-8000-00805f9b34fb"
            properties = {"UUID": ("s", uuid), "Service": ("o", SERVICE), "Flags": ("as", flags)}
            return _interface("GattCharacteristic1", properties | {"Value": ("ay", b"")}, **methods)

        adapter = _interface(
            "Adapter1",
            {"Powered": ("b", True), "Roles": ("as", ["central"])},
            SetDiscoveryFilter=(["a{sv}"], nothing),
            StartDiscovery=([], self._advertise),
            StopDiscovery=([], nothing),
        )
        names = {"Address": ("s", ADDRESS), "Name": ("s", NAME), "Alias": ("s", NAME)}
        states = dict.fromkeys(("Connected", "ServicesResolved", "Paired"), ("b", False))
        self._device = _interface(
            "Device1",
            {**names, **states, "Adapter": ("o", ADAPTER), "RSSI": ("n", -60)},
            Connect=([], self._connect),
            Disconnect=([], self.disconnect),
        )
        uuid = "0000ffe0-0000-1000-8000-00805f9b34fb"
        service = _interface("GattService1", {"UUID": ("s", uuid), "Device": ("o", DEVICE)})
        self._incoming = characteristic(
            "ffe1", ["notify"], StartNotify=([], nothing), StopNotify=([], nothing)
        )
        outgoing = characteristic("ffe2", self._flags, WriteValue=(["ay", "a{sv}"], self._write))
        bus = await MessageBus(address).connect()
        for path, interface in {
            ADAPTER: adapter,
            DEVICE: self._device,
            SERVICE: service,
            f"{SERVICE}/char0011": self._incoming,
            f"{SERVICE}/char0014": outgoing,
        }.items():
            bus.export(path, interface)
        await bus.request_name("org.bluez")

    async def disconnect(self):
        if self._uart:
            self.loop.remove_reader(self._uart)
            self._uart.close()
        self._uart = None
        self._device.change(Connected=False, ServicesResolved=False)

    async def _advertise(self):
        self.loop.call_later(0.1, lambda: self._device.change(RSSI=-50))

    async def _connect(self):
        self._uart = serial.Serial(self._port, timeout=0)
        self.loop.add_reader(self._uart, self._notify)
        self._device.change(Connected=True, ServicesResolved=True)

    def _notify(self):
        data = self._uart.read(999)
        for start in range(0, len(data), 20):
            self._incoming.change(Value=data[start : start + 20])

    async def _write(self, value, options):
        needed = {"request": "write", "command": "write-without-response"}[options["type"].value]
        if len(value) > 20 or self._busy or needed not in self._flags or not self._uart:
            raise DBusError("org.bluez.Error.Failed", "too long, too soon or not permitted")
        self.writes.append(bytes(value))
        self._uart.write(value)
        self._busy = True
        await asyncio.sleep(self._acknowledgement * (needed == "write"))
        self._busy = False


@contextmanager
def bluetooth(port, folder, monkeypatch, acknowledgement=0.066, flags=("write",)):
    address = f"unix:path={folder}/bus"
    command = ["dbus-daemon", "--session", "--nofork", "--print-address", f"--address={address}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        try:
            daemon.stdout.readline()
            monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
            bluez = FakeBlueZ(port, acknowledgement, list(flags))
            bluez.call(bluez.export(address))
            yield bluez
            bluez.call(bluez.disconnect())
        finally:
            daemon.terminate()
