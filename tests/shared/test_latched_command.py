"""With policy:=none, before the user's node has asked for anything."""

from dataclasses import replace

from sim2real import Command, find_rig
from sim2real.deploy.graph import description
from sim2real.deploy.graph.local_bus import Exchange, LocalBus
from sim2real.deploy.graph.setup import Setup
from sim2real.deploy.graph.steps.safety_stop import SafetyStop


def test_a_sagging_servo_is_held_where_it_was_armed(monkeypatch):
    commands = {"servo": Command(None, "rad", limit=2, safe="arm")}
    rig = replace(find_rig("pendulum"), commands=commands, guard=None, sensor_topics={})
    monkeypatch.setattr(description, "find_rig", lambda _: rig)
    exchange, applied = Exchange(), []
    bus = LocalBus(exchange, "test")
    SafetyStop(Setup(description.Graph("pendulum_sim", {"policy": "none"})), "safety_stop", bus)
    bus.subscribe(rig.topics.command, lambda _, command: applied.append(command["servo"]))
    publish = bus.publisher(rig.topics.raw)
    for second, angle in enumerate([0.5, 0.4, 0.3, 0.2]):
        publish(second * 10**9, dict.fromkeys(rig.topics.raw.signals, 1) | {"arm": angle})
        exchange.drain()
    assert applied == [0.5] * 4
