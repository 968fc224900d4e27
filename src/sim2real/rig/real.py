"""Marks a rig that can run on a real robot."""


class RealFeature:
    """The base of `Hardware`, so that layers below `deploy` can ask whether a rig has one."""
