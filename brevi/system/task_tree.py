"""The live nursery tree, from Trio's own introspection. It shows names and places in the code, never values."""

import trio

from brevi.protocol.health import TaskNode


def task_tree() -> TaskNode:
    task = trio.lowlevel.current_task()
    while (parent := task.parent_nursery) and parent.parent_task is not trio.lowlevel.current_root_task():
        task = parent.parent_task
    return _node(task)


def _node(task: trio.lowlevel.Task) -> TaskNode:
    nurseries = [sorted(nursery.child_tasks, key=lambda child: child.name) for nursery in task.child_nurseries]
    return TaskNode(
        name=task.name,
        waiting_in=_place(task),
        nurseries=[[_node(child) for child in children] for children in nurseries if children],
    )


def _place(task: trio.lowlevel.Task) -> str | None:
    """The innermost line of brevi's that says more than "it waits"."""
    places = [
        f"{module}:{line}"
        for frame, line in task.iter_await_frames()
        if (module := frame.f_globals.get("__name__", "")).startswith("brevi.") and module != "brevi.system.wakeup"
    ]
    return places[-1] if places else None
