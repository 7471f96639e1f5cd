"""Which files define what a forge's CI runs."""

import re

_CI_FILE = re.compile(
    r"^(\.github/(workflows|actions)|\.(gitea|forgejo)/workflows|\.circleci|\.buildkite|\.woodpecker|\.ci)/"
    r"|^(\.(gitlab-ci|travis|drone)|(azure|bitbucket)-pipelines)\.ya?ml$"
    r"|(^|/)Jenkinsfile$"
)


def is_ci_file(path: str) -> bool:
    return _CI_FILE.search(path) is not None
