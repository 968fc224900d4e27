"""The car's two radios, each relaying to a serial port."""

import asyncio
import logging
import select
import socket
import subprocess
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from functools import partial

import serial
from dbus_fast import DBusError, PropertyAccess
from dbus_fast.aio import MessageBus
from dbus_fast.service import ServiceInterface, dbus_property, method

ADAPTER, ADDRESS, NAME = "/org/bluez/hci0", "AA:BB:CC:00:11:22", "ELEGOO BT16"
DEVICE = f"{ADAPTER}/dev_{ADDRESS.replace(':', '_')}"
SERVICE = f"{DEVICE}/service0010"
EITHER_WRITE = ["write", "write-without-response"]
# Each characteristic's flags, and the one that feeds the UART. FFE1 is the one that notifies.
MODULES = {
    "bt16": ({"ffe1": ["notify"], "ffe2": ["write"]}, "ffe2"),
    "hm10": ({"ffe1": ["read", "notify", "write-without-response"]}, "ffe1"),
    # As JDY's own app has it, FFE2 takes commands for the module itself.
    "jdy": ({"ffe1": ["notify", *EITHER_WRITE], "ffe2": EITHER_WRITE}, "ffe1"),
    "data on ffe2": ({"ffe1": ["notify", *EITHER_WRITE], "ffe2": EITHER_WRITE}, "ffe2"),
}

# bleak never closes its bus, and asyncio would print that at exit once the private daemon is gone.
logging.getLogger("asyncio").addFilter(lambda record: "EOFError()" not in record.getMessage())


class Relay:
    """The kit's older (WROVER) Wi-Fi module, after Elegoo's sketch, in steps of any length.

    Its loop takes a byte from each side in turn, and prints both directions to a debug port at
    9600 baud. Once that port's FIFO is full the loop waits, and the UART's buffer overflows.
    """

    DEBUG_RATE, DEBUG_FIFO, UART_BUFFER = 960, 128, 256  # B/s, B, B

    def __init__(self):
        self.connected, self.lost, self.carried = True, 0, 0
        self._from_host, self._from_uart = deque(), deque()
        self._for_uart = self._for_host = b""  # frames that are not yet whole
        self._debug = self._since_beat = 0.0
        self._missed, self._heard_beat = 0, False

    def step(self, seconds, from_host, from_uart):
        """What goes to the host, and what to the UART."""
        self._from_host += from_host
        room = self.UART_BUFFER - len(self._from_uart)
        self._from_uart += from_uart[:room]
        self.lost += len(from_uart[room:])
        self._debug = max(self._debug - self.DEBUG_RATE * seconds, 0)
        to_host = to_uart = b""
        while self._debug < self.DEBUG_FIFO and (self._from_host or self._from_uart):
            to_uart += self._take_from_host()
            to_host += self._take_from_uart()
        self._since_beat += seconds
        if self._since_beat > 1:
            to_host += b"{Heartbeat}"
            self._missed = 0 if self._heard_beat else self._missed + 1
            self._since_beat, self._heard_beat = 0.0, False
            self.connected &= self._missed <= 3
        self.carried += len(from_host) + len(to_host)
        return to_host, to_uart

    def _take_from_host(self):
        if not self._from_host:
            return b""
        byte = bytes([self._from_host.popleft()])
        self._debug += 1
        if byte != b" " and (self._for_uart or byte == b"{"):
            self._for_uart += byte
        if byte != b"}":
            return b""
        frame, self._for_uart = self._for_uart, b""
        self._heard_beat |= frame == b"{Heartbeat}"
        return b"" if frame == b"{Heartbeat}" else frame

    def _take_from_uart(self):
        if self._from_uart:
            self._for_host += bytes([self._from_uart.popleft()])
        if not self._for_host.endswith(b"}"):
            return b""
        frame, self._for_host = self._for_host, b""
        self._debug += len(frame)
        return frame


@contextmanager
def wifi_relay(port):
    """A `Relay` on loopback, in real time. Like the real one, it serves one host at a time."""

    def serve(host):
        with host, serial.Serial(port, timeout=0) as uart:
            relay, before = Relay(), time.perf_counter()
            uart.write(b"{Factory}{WA_OK}")
            host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            with suppress(ConnectionError):
                while relay.connected:
                    ready = select.select([host, uart], [], [], 0.005)[0]
                    from_host = host.recv(999) if host in ready else b""
                    if host in ready and not from_host:
                        break
                    before, seconds = (now := time.perf_counter()), now - before
                    to_host, to_uart = relay.step(seconds, from_host, uart.read(999))
                    uart.write(to_uart)
                    host.sendall(to_host)
            uart.write(b'{"N":100}')

    def serve_each():
        with suppress(OSError):  # the listener or the port is gone
            while True:
                serve(listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_each, daemon=True).start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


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

    def __init__(self, port, acknowledgement, module):
        self.writes, self._busy = [], False  # each its characteristic, its kind and its bytes
        self._port, self._acknowledgement, self._uart = port, acknowledgement, None
        self._flags, self._data_characteristic = MODULES[module]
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
        characteristics = {
            f"{SERVICE}/char001{short[-1]}": characteristic(
                short,
                flags,
                StartNotify=([], nothing),
                StopNotify=([], nothing),
                WriteValue=(["ay", "a{sv}"], partial(self._write, short)),
            )
            for short, flags in self._flags.items()
        }
        self._incoming = characteristics[f"{SERVICE}/char0011"]
        bus = await MessageBus(address).connect()
        for path, interface in {
            ADAPTER: adapter,
            DEVICE: self._device,
            SERVICE: service,
            **characteristics,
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

    async def _write(self, short, value, options):
        needed = {"request": "write", "command": "write-without-response"}[options["type"].value]
        if len(value) > 20 or self._busy or needed not in self._flags[short] or not self._uart:
            raise DBusError("org.bluez.Error.Failed", "too long, too soon or not permitted")
        self.writes.append((short, needed, bytes(value)))
        if short == self._data_characteristic:
            self._uart.write(value)
        self._busy = True
        await asyncio.sleep(self._acknowledgement * (needed == "write"))
        self._busy = False


@contextmanager
def bluetooth(port, folder, monkeypatch, acknowledgement=0.066, module="bt16"):
    address = f"unix:path={folder}/bus"
    command = ["dbus-daemon", "--session", "--nofork", "--print-address", f"--address={address}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        try:
            daemon.stdout.readline()
            monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
            bluez = FakeBlueZ(port, acknowledgement, module)
            bluez.call(bluez.export(address))
            try:
                yield bluez
            finally:
                bluez.call(bluez.disconnect())
        finally:
            daemon.terminate()
