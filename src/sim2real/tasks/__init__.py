"""Ready tasks. Each is a function that takes a suitable robot and gives a `Task`."""

from sim2real.tasks.joints import joints_task
from sim2real.tasks.point import point_task
from sim2real.tasks.push.task import push_task

# For `new --task NAME`. Each is public as `NAME_task`.
READY = {"joints": joints_task, "point": point_task, "push": push_task}
