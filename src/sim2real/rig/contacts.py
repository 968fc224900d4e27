"""What touches what. MuJoCo's contact sensors do the work, so only declared pairs cost time."""

from collections.abc import Mapping, Sequence

import mujoco

from sim2real.core.errors import UserError, unknown_name

_FIELDS = mujoco.mjtConDataField
FOUND_AND_FORCE = 1 << _FIELDS.mjCONDATA_FOUND.value | 1 << _FIELDS.mjCONDATA_FORCE.value
NET_FORCE = 3  # the sensor's way of reducing several contacts to one


def sensor_name(contact: str) -> str:
    return f"contact/{contact}"


def add_contact_sensors(spec: mujoco.MjSpec, contacts: Mapping[str, Sequence[str]]) -> None:
    """Each sensor gives the number of contacts, and then their net force in the world's axes."""
    if contacts and spec.option.disableflags & mujoco.mjtDisableBit.mjDSBL_CONTACT.value:
        raise UserError(f"the contact {next(iter(contacts))} is declared, but contacts are off")
    for name, pair in contacts.items():
        if isinstance(pair, str) or len(pair) not in (1, 2):
            raise UserError(f'the contact {name} must be like ("foot", "floor"), or ("foot",)')
        sensor = spec.add_sensor(name=sensor_name(name), type=mujoco.mjtSensor.mjSENS_CONTACT)
        sensor.intprm[:3] = FOUND_AND_FORCE, NET_FORCE, 1
        sensor.objtype, sensor.objname = _kind_of(spec, pair[0], name), pair[0]
        if len(pair) == 2:
            sensor.reftype, sensor.refname = _kind_of(spec, pair[1], name), pair[1]


def _kind_of(spec: mujoco.MjSpec, element: str, contact: str) -> mujoco.mjtObj:
    kinds = {geom.name: mujoco.mjtObj.mjOBJ_GEOM for geom in spec.geoms if geom.name}
    kinds |= {body.name: mujoco.mjtObj.mjOBJ_BODY for body in spec.bodies if body.name}
    if fault := unknown_name([element], kinds, "body or geom"):
        raise UserError(f"the contact {contact}: {fault}")
    return kinds[element]
