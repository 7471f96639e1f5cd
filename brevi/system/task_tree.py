"""The live nursery tree, from Trio's own introspection. It shows names and places in the code, never values."""

import trio

from brevi.protocol.management.health import TaskNode


def task_tree() -> TaskNode:
    """The program's main task, with every task under it."""
    task = trio.lowlevel.current_task()
    while task.parent_nursery and task.parent_nursery.parent_task is not trio.lowlevel.current_root_task():
        task = task.parent_nursery.parent_task
    return _node(task)


def _node(task: trio.lowlevel.Task) -> TaskNode:
    nurseries = [sorted(nursery.child_tasks, key=lambda child: child.name) for nursery in task.child_nurseries]
    return TaskNode(
        name=task.name,
        waiting_in=_place(task),
        nurseries=[[_node(child) for child in children] for children in nurseries if children],
    )


def _place(task: trio.lowlevel.Task) -> str | None:
    """Where a task waits, as module:line: the innermost of brevi's own lines outside `Wakeup`."""
    place = None
    for frame, line in task.iter_await_frames():
        module = frame.f_globals.get("__name__", "")
        if module.startswith("brevi.") and module != "brevi.system.wakeup":
            place = f"{module}:{line}"
    return place
