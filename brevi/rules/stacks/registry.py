"""Every stack, in the order in which they are asked."""

from brevi.rules.stacks.cmake import CMake
from brevi.rules.stacks.go import Go
from brevi.rules.stacks.jvm import Jvm
from brevi.rules.stacks.make import Make
from brevi.rules.stacks.node.stack import Node
from brevi.rules.stacks.python.stack import Python
from brevi.rules.stacks.ruby import Ruby
from brevi.rules.stacks.rust import Rust
from brevi.rules.stacks.stack import Stack

STACKS: tuple[Stack, ...] = (Python(), Node(), Go(), Rust(), Jvm(), Ruby(), CMake(), Make())
