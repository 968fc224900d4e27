"""Which joint a left-right mirror makes of each, by the robot's geometry."""

import numpy as np

from sim2real.robots.legged.anatomy import Anatomy

MIRROR = np.array([1, -1, 1])
MISMATCH = 0.15  # the most between twins: rad between their axes, plus distances in leg lengths


def twins_of(anatomy: Anatomy, size: float) -> dict[str, tuple[str, int]]:
    """For each driven joint, its twin and +1 if they turn the same way. Empty if one has none.

    Args:
        anatomy: In the pose that is to be mirrored.
        size: About the legs' length, in m.
    """
    model, data = anatomy.model, anatomy.data
    joints = [joint for joint in anatomy.joints if joint.actuator]
    indices = [model.joint(joint.name).id for joint in joints]
    middle, axes = anatomy.hips().mean(axis=0), data.xaxis[indices]
    loads = (data.subtree_com[model.jnt_bodyid[indices]] - middle) / size
    # A hinge may be anchored anywhere along its axis, so take the point nearest to its load.
    pivots = (data.xanchor[indices] - middle) / size
    pivots += axes * np.sum((loads - pivots) * axes, axis=1, keepdims=True)
    # A mirror reverses the sense of a rotation.
    images = axes * MIRROR * np.array([[1 if joint.is_slide else -1] for joint in joints])
    mismatch = np.linalg.norm(np.cross(images[:, None], axes), axis=2)
    for points in pivots, loads:
        mismatch += np.linalg.norm((points * MIRROR)[:, None] - points, axis=2)
    twins, own = mismatch.argmin(axis=1), np.arange(len(joints))
    if mismatch.min(axis=1).max() > MISMATCH or (twins[twins] != own).any():
        return {}
    return {
        joint.name: (joints[twin].name, 1 if image @ axes[twin] > 0 else -1)
        for joint, twin, image in zip(joints, twins, images, strict=True)
    }
