"""The parts that a `Rig` gathers, one for each concern. A layer asks only for the part it needs.

    Spec             Extends                                   Is taken by
    RobotSpec                                                  anything
    ControlSpec      RobotSpec, Surroundings, PolicyInterface  the control step
    PhysicsSpec      RobotSpec, Surroundings                   MuJoCo's worlds, and replay
    RecordingSpec    PhysicsSpec                               bags, logs and the fit
    TaskSpec         ControlSpec, PhysicsSpec, Objective       episodes and their scores
    TrainingSpec     TaskSpec, TrainingHints                   the learner

`PolicyInterface`, `Surroundings`, `Objective` and `TrainingHints` hold the fields that belong to a
task rather than to the robot. A `Task` is made of those four.
"""
