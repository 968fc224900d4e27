"""Asks which way a joint moved, in words that the robot's owner can check by eye."""

import numpy as np

from sim2real.core.signals import Array
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.robot import Robot

ALIGNED = 0.9  # the cosine of the angle within which two lines count as one
UP = np.array([0.0, 0.0, 1.0])


def question_about(guarded: GuardedRobot, joint: Joint, pose: Array) -> tuple[str, tuple[str, ...]]:
    """A question, and its answers if the joint's position rose and if it fell.

    Only the joints before this one need be right in `pose`.
    """
    robot, model = guarded.robot, guarded.robot.model
    if joint.name in guarded.gripper_names:
        ways = "open", "close"
        return f"Did {joint.name} first open or close?", ways[:: 1 if opens(robot, joint) else -1]

    # Front and sides turn with the base, so that the owner need not know where its zero is.
    at_rest, index = robot.posed(robot.home), robot.driven.index(joint)
    base, own = model.joint(robot.driven[0].name), model.joint(joint.name)
    is_placed = np.arange(len(pose)) < index
    is_placed[0] &= abs(at_rest.xaxis[base.id] @ UP) < ALIGNED
    data = robot.posed(np.where(is_placed, pose, robot.home))
    axis, outwards = data.xaxis[own.id], data.subtree_com[own.bodyid[0]] - data.xanchor[own.id]
    reach = (at_rest.subtree_com[base.bodyid[0]] - at_rest.xanchor[base.id]) * (1 - UP)
    front, hint = reach, "Its front is where it reaches with every joint at zero"
    if np.linalg.norm(reach) < 0.05 * guarded.collisions.reach:
        front, hint = np.array([1.0, 0, 0]), "Its front is the model's +x"
    front = front / np.linalg.norm(front)
    lines = [
        (UP, ("up", "down"), "Seen from above"),
        (front, ("forward", "back"), f"{hint}. Seen from the front"),
        (np.cross(UP, front), ("left", "right"), f"{hint}. Seen from the robot's own left"),
    ]
    line, ways, view = max(lines, key=lambda each: abs(each[0] @ axis))
    if joint.is_slide:
        question = f"{hint}. From the robot's view, did {joint.name} first go {' or '.join(ways)}?"
        return question, ways[:: 1 if line @ axis > 0 else -1]
    if index and abs(outwards @ axis) > ALIGNED * np.linalg.norm(outwards):
        line, view = outwards, "Looking at the tip, back along the link"
    ways = "anticlockwise", "clockwise"
    return f"{view}, which way did {joint.name} first turn?", ways[:: 1 if line @ axis > 0 else -1]


def opens(robot: Robot, joint: Joint) -> bool:
    """Whether a rising position takes a finger from the other fingers, or else from the hand."""
    model = robot.model
    finger = model.joint(joint.name).bodyid[0]
    hand = model.body_weldid[model.body_parentid[finger]]
    fingers = model.body_weldid[model.body_parentid] == hand
    others = [b for b in np.flatnonzero(fingers & (model.body_jntnum > 0)) if b != finger]
    distances = []
    for end in joint.span(0.8):
        centres = robot.posed(np.where([j is joint for j in robot.driven], end, robot.home)).xipos
        distances.append(np.linalg.norm(centres[finger] - centres[others or [hand]].mean(axis=0)))
    return bool(distances[1] > distances[0])
