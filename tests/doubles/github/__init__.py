from tests.doubles.github.double import GithubDouble

__all__ = ["GithubDouble"]
