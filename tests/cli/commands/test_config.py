"""brevi config"""

import subprocess

from tests.harness import Host
from tests.logins import saved


def test_config_changes_settings_by_their_type(brevi, home):
    assert brevi("config", "path").stdout == f"{brevi.state}/config.json\n"
    assert brevi("config", "get", "agent.command").stdout == "claude\n"
    assert not brevi.state.exists(), "reading starts no host"
    brevi.cwd = home / "my.site"
    subprocess.run(["git", "init", "--quiet", brevi.cwd], check=True)
    with Host(home, local_worker=False) as host:
        brevi("config", "add-repo")
        subprocess.run(["git", "remote", "add", "origin", "git@github.com:acme/web.git"], cwd=brevi.cwd, check=True)
        assert "brevi connect github" in brevi("config", "add-repo", "--issues").stdout
        assert "--name" in brevi.refusal("config", "add-repo", "other/web", code=1)
        assert brevi("config", "set", "repos.web.verify", "true").stdout == 'repos.web.verify = ["true"]\n'
        brevi("config", "set", "agent.args", "--max-turns", "5")
        assert "Restart" in brevi("config", "set", "fleet.port", "5000").stdout
        secret = "repos.web.setupSecrets.NPM_TOKEN"
        assert "hunter" not in brevi.refusal("config", "set", secret, "hunter")
        assert brevi("config", "set", secret, stdin="hunter\n").stdout == f'{secret} = "***"\n'
        assert "did you mean agent.model?" in brevi.refusal("config", "set", "agent.modle", "x")
        assert "sandbox.concurrency: " in brevi.refusal("config", "set", "sandbox.concurrency", "many")
        brevi("config", "unset", "fleet.port")
        web = {"remote": "acme/web", "path": str(brevi.cwd), "issues": True, "verify": ["true"]}
        assert saved(host) == {
            "repos": {"my-site": {"remote": str(brevi.cwd)}, "web": web | {"setupSecrets": {"NPM_TOKEN": "hunter"}}},
            "agent": {"args": ["--max-turns", "5"]},
            "fleet": {},
        }
        assert brevi.json("config", "show") == host.get("/api/config")
