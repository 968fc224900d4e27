"""Ready tasks. Each is a function that takes a suitable robot and gives a `Task`."""

from sim2real.tasks.joints import joints_task

READY = {"joints": joints_task}  # for `new --task NAME`. Each is public as `NAME_task`.
