"""What the tasks `point` and `push` need of an arm."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Signals
from sim2real.deploy.tracing.calls import Opaque
from sim2real.rig.world import World
from sim2real.robots.jointed.arm.tip import Tip, guess_tip, located
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import descendants

if TYPE_CHECKING:
    from sim2real.robots.jointed.arm.kinematics import Chain

NO_BOARD = "a board is too small for an arm's kinematics; run this task from a computer"
SEEDS = 4000  # poses that are tried as starts for inverse kinematics
ITERATIONS = 60  # of inverse kinematics, for it to converge
UPRIGHT = 0.003  # the weight in it of the gripper's pointing down
SPARE = 0.1  # of the strongest joint's effect on the tip, below which seeds leave a joint at home
SLACK = 0.01  # rad by which inverse kinematics keeps further from things than the guard does


class Arm:
    """A robot of position servos, with a tip. The kinematics are imported on first use.

    A pose has an entry for each driven joint, as its encoder reads it. Points are in m, in the
    model's world frame. Both have a row for each world.

    Args:
        real: The robot's `RealRobot`.
        task: The name of the task that it is for, for messages.
        tip: The site or body whose frame holds the tip. By default it is guessed.
        offset: The tip's position in that frame, in m.
        works_low: Whether the gripper must come close to the table.

    Attributes:
        joints: The driven joints that are used to move the tip.
        hand: The body that carries the tip.
        near_table: For the task's field of that name.
        home_tip, home_axis: The tip, and the direction up the gripper, in the model's own pose.
        base: Where the first joint is.
        reach: The most that the tip can be from `base`, in m.
    """

    def __init__(
        self,
        real: GuardedRobot,
        task: str,
        tip: str | None,
        offset: Sequence[float],
        works_low: bool = False,
    ) -> None:
        if not isinstance(real, GuardedRobot):
            raise UserError(f"{task}_task takes a RealRobot, as in RealRobot(robot=ROBOT)")
        self.real, robot = real, real.robot
        if not tip and np.any(offset):
            raise UserError(f"{task}_task's offset needs a tip: the site or body that it is from")
        self.tip = Tip(tip, offset) if tip else guess_tip(real)
        model, data = robot.model, robot.posed(robot.home)
        body, self.home_tip = located(model, data, self.tip)
        self.hand = model.body(body).name
        self.near_table = [model.body(model.body_weldid[body]).name] * works_low
        self._in_hand = (self.home_tip - data.xpos[body]) @ data.xmat[body].reshape(3, 3)

        self._carriers = carriers = [
            j for j in robot.joints if body in descendants(model, model.joint(j.name).bodyid[0])
        ]
        leaders = {joint.leader or joint.name for joint in carriers}
        has_loop = any(joint.in_loop for joint in carriers)
        self.joints = [
            joint
            for joint in real.commanded
            if (joint.name in leaders or has_loop) and joint.name not in real.gripper_names
        ]
        if why := self._unsuitable():
            raise UserError(f"the task {task} needs an arm of position servos, but {why}")

        anchors = np.array([*(data.joint(joint.name).xanchor for joint in carriers), self.home_tip])
        links = np.linalg.norm(np.diff(anchors, axis=0), axis=1)
        slides = [np.abs(np.subtract(j.span(1), j.home)).max() for j in carriers if j.is_slide]
        self.base, self.reach = anchors[0], float(links.sum() + sum(slides))
        # The gripper points away from the last joint that is not at the tip itself.
        self._wrist = anchors[max(np.flatnonzero(links > 0.01 * self.reach), default=0)]
        self.home_axis = self._wrist - self.home_tip
        self.home_axis /= np.linalg.norm(self.home_axis) or 1
        self._kinematic_names = [f"{joint.name}.zero" for joint in robot.joints] + [
            f"{j.name}.{end}" for j in robot.driven if j.range for end in ("lower", "upper")
        ]
        self._chains: dict[bytes, Chain] = {}
        self._seeds: dict[bytes, Array] = {}

    def _unsuitable(self) -> str | None:
        for joint in self._carriers:
            if joint.swings:
                return f"{joint.name} has no motor"
        for joint in self.real.commanded:
            if joint.drive != "position":
                return f"{joint.name} takes a {joint.drive} command"
        if len(self.joints) < 2:
            return f"fewer than two of them move its tip, on {self.hand}"
        return None

    def pose(self, readings: Signals) -> Array:
        return np.column_stack([readings[joint.position] for joint in self.real.robot.driven])

    def exact_pose(self, world: World) -> Array:
        """What the encoders would read without noise."""
        return np.column_stack([world.position(joint.name) for joint in self.real.robot.driven])

    def tips(self, params: Params, poses: Array) -> Array:
        """Where the tip is, if the joints' zeros are as the params have them."""
        return self._run("tips_at", self.chain(params), poses)

    def tilts(self, params: Params, poses: Array) -> Array:
        """The gripper's angle from pointing straight down, in rad."""
        chain = self.chain(params)
        wrists = self._run("tips_at", chain._replace(points=chain.points[::-1].copy()), poses)
        x, y, z = (wrists - self.tips(params, poses)).T
        return np.arctan2(np.hypot(x, y), z)

    def true_tips(self, world: World) -> Array:
        """Where the tip is in the simulator, whose every world has zeros of its own."""
        hand = world.body(self.hand)
        return hand.position + hand.rotation @ self._in_hand

    def refined(
        self, params: Params, poses: Array, targets: Array, active: Array, upright: float = 0.0
    ) -> Array:
        """One step of inverse kinematics: see `kinematics.refined`."""
        return self._run("refined", self.chain(params), poses, targets, upright, active)

    def seeded(
        self, params: Params, aims: Array, poses: Array, targets: Array, active: Array
    ) -> Array:
        """A start for inverse kinematics: see `kinematics.seeded`."""
        chain, seeds = self.chain(params), self._seeds_for(params)
        return self._run("seeded", chain, seeds, aims, poses, targets, active)

    def solved_upright(self, params: Params, targets: Array) -> Array:
        """Converged inverse kinematics, with the gripper pointing down as nearly as it can.

        Joints that are not used stay at home.
        """
        robot, seeds = self.real.robot, self._seeds_for(params)
        seeds = seeds[np.argsort(self.tilts(params, seeds[:, 3:]))[: len(seeds) // 4]]
        home = np.tile(robot.home + robot.zero_offsets(params), (len(targets), 1))
        everywhere = np.ones(len(targets), bool)
        poses = self._run("seeded", self.chain(params), seeds, home, home, targets, everywhere)
        for upright in np.geomspace(1, UPRIGHT**2, ITERATIONS).clip(UPRIGHT):
            poses = self.refined(params, poses, targets, everywhere, upright)
        return poses

    def key(self, params: Params) -> bytes:
        """The same for all params that give the same kinematics, for caches."""
        entries = [params.parameters[name] for name in self._kinematic_names]
        return np.array([(each.value, *each.range) for each in entries]).tobytes()

    def chain(self, params: Params) -> "Chain":
        if (key := self.key(params)) not in self._chains:
            self._chains[key] = self._make_chain(params)
        return self._chains[key]

    def _make_chain(self, params: Params) -> "Chain":
        from sim2real.robots.jointed.arm.kinematics import Chain

        robot, collisions = self.real.robot, self.real.collisions
        zeros = robot.zero_offsets(params)
        limits = np.array([joint.limits(params, None) for joint in robot.driven])
        commands = np.array([joint.command_range for joint in robot.driven])
        scales = {joint.name: joint.scale for joint in robot.joints}
        slack = [SLACK * scales.get(name, 0) for name in collisions.names]
        offsets = collisions.angles(-zeros)
        return Chain(
            geometry=collisions.geometry,
            offsets=offsets,
            coupling=collisions.angles(np.eye(len(zeros)) - zeros) - offsets,
            leaders=np.array([collisions.names.index(joint.name) for joint in robot.driven]),
            hand=collisions.names.index(self._carriers[-1].name),
            points=np.array([self.home_tip, self._wrist]),
            low=np.maximum(limits[:, 0], commands[:, 0]),
            high=np.minimum(limits[:, 1], commands[:, 1]),
            scales=np.array([joint.scale * (joint in self.joints) for joint in robot.driven]),
            clearances=collisions.clearances,
            uncertainties=self.real.uncertainties(params, self.near_table) + slack,
            reach=self.reach,
        )

    def _seeds_for(self, params: Params) -> Array:
        if (key := self.key(params)) not in self._seeds:
            self._seeds[key] = self._draw_seeds(params)
        return self._seeds[key]

    def _draw_seeds(self, params: Params) -> Array:
        """Clear poses with their tips. A joint that hardly moves the tip stays at home."""
        chain, robot, collisions = self.chain(params), self.real.robot, self.real.collisions
        poses = np.random.default_rng(0).uniform(chain.low, chain.high, (SEEDS, len(chain.low)))
        tips = self.tips(params, poses)
        effects = [
            np.linalg.norm(self.tips(params, poses + nudge) - tips, axis=1).max()
            for nudge in np.diag(0.01 * chain.scales)
        ]
        home = np.clip(robot.home + robot.zero_offsets(params), chain.low, chain.high)
        poses = np.where(np.less(effects, SPARE * max(effects)), home, poses)
        uncertainties = dict(
            zip(collisions.names, chain.uncertainties.max(axis=0, initial=0), strict=True)
        )
        spare = collisions.spare_room(poses - robot.zero_offsets(params), uncertainties)
        poses = poses[(spare >= 0).all(axis=1)]
        return np.column_stack([self.tips(params, poses), poses]).round(3)

    @staticmethod
    def _run(function: str, *arguments: Any) -> Array:
        from sim2real.robots.jointed.arm import kinematics

        return Opaque(getattr(kinematics, function), NO_BOARD)(*arguments)
