from tests.doubles.linear.double import LinearDouble

__all__ = ["LinearDouble"]
