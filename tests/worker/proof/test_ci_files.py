"""Which files count as CI definitions."""

import pytest

from brevi_worker.proof.ci_files import included_names, is_ci_file

DEFINITIONS = """
    .github/workflows/ci.yml .github/workflows .github .GitHub/Workflows/a.yml .github/actions/setup/index.js
    tools/setup/action.yaml .gitea/workflows/a.yml .forgejo/workflows/a.yaml .gitlab-ci.yml .gitlab/ci/test.yml
    api/.gitlab-ci.yml jobs/build.gitlab-ci.yml .circleci/config.yml .buildkite/hooks/pre-command buildkite.yml
    buildkite/pipeline.json .woodpecker.yaml .woodpecker/test.yml .drone.yml .drone.star .drone.jsonnet .travis.yml
    azure-pipelines.yml ci/azure-pipelines-release.yml .azure-pipelines/job.yml bitbucket-pipelines.yml Jenkinsfile
    api/Jenkinsfile.release appveyor.yml .appveyor.yml .cirrus.yml .cirrus.star .builds/alpine.yml .build.yml
    .semaphore/semaphore.yml .teamcity/settings.kts .tekton/push.yaml cloudbuild.yaml buildspec.yml zuul.d/jobs.yaml
"""
OTHERS = """
    .github/CODEOWNERS .github/ISSUE_TEMPLATE/bug.yml .github/pull_request_template.md docs/.github/workflows/a.yml
    .gitlab/issue_templates/bug.md src/transaction.yml docker-compose.yml Jenkinsfile.md src/ci.py .city/map.yml
"""


@pytest.mark.parametrize("path", [*DEFINITIONS.split(), ".github/workflows/line\nbreak.yml"])
def test_a_definition_is_known_by_its_name(path):
    assert is_ci_file(path)


@pytest.mark.parametrize("path", OTHERS.split())
def test_its_neighbours_are_not(path):
    assert not is_ci_file(path)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("include: a.yml", ["a.yml"]),
        ("\ufeffinclude: a.yml # why\r\n", ["a.yml"]),
        ("include: ['/a.yml', b.yaml]", ["/a.yml", "b.yaml"]),
        ('include:\n  - "a.yml"\n  - {local: b.yml}\n  - local:\n      c.yml', ["a.yml", "b.yml", "c.yml"]),
        ("include:\n  - local: ci/$TEAM/**/*.yml", ["ci/*/**.yml"]),
        ("steps:\n- template: ../t/${{ parameters.os }}.yml@self", ["../t/*.yml"]),
        ("def lib = load 'ci/lib.groovy'", ["ci/lib.groovy"]),
        ("command: buildkite-agent pipeline upload ci/more.yml", ["ci/more.yml"]),
        ("script:\n  - docker compose -f compose.yml up\n  - yamllint openapi.yml", []),
        ("rules:\n  - changes:\n      - compose.yml\n# include: old.yml", []),
    ],
)
def test_includes_are_told_from_files_that_are_only_mentioned(text, names):
    assert list(included_names(text)) == names
