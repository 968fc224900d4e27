"""The parts that a `Rig` gathers, one for each concern. A layer asks only for the part it needs.

Spec             Extends                     Is taken by
RobotSpec                                    anything
ControlSpec      RobotSpec                   the control step
PhysicsSpec      RobotSpec                   MuJoCo's worlds, and replay
RecordingSpec    PhysicsSpec                 bags, logs and the fit
TaskSpec         ControlSpec, PhysicsSpec    episodes and their scores
TrainingSpec     TaskSpec                    the learner
"""
