"""Stands in for the kubelet and KEDA: the chart's containers as processes, with folders for volumes, on loopback."""

import json
import math
import re
import subprocess
from contextlib import contextmanager

import httpx

from tests.harness import Daemon, Host, free_port
from tests.kubernetes.render import rendered_chart
from tests.network import git_daemon
from tests.repos import make_remote


@contextmanager
def busy_cluster(root):
    """A running host with a pool, whose agents work until the cluster's `gate` holds a file called open."""
    cluster = Cluster(root)
    port = free_port()
    origin, _ = make_remote(root / "served" / "web.git")
    agent = f"until [ -e {cluster.gate}/open ]; do sleep 0.1; done; echo done >> work.txt"
    config = {
        "repos": {"web": {"remote": f"git://127.0.0.1:{port}/web.git", "verify": "test -s work.txt"}},
        "agent": {"command": "exec", "args": [agent]},
    }
    with git_daemon(origin.parent, port), cluster.host(config) as host:
        cluster.create_pool()
        yield cluster, host


class Cluster:
    def __init__(self, root):
        self.root = root
        self.chart = rendered_chart()
        self.secrets = {}
        self.gate = root / "gate"
        self.gate.mkdir()
        service = self.chart["Service"]
        self._addresses = {f"{service['metadata']['name']}.brevi.svc": "127.0.0.1", "0.0.0.0": "127.0.0.1"}
        self._addresses |= {str(port["port"]): str(free_port()) for port in service["spec"]["ports"]}

    def host(self, config):
        """`config` is what its volume holds already."""
        command, environment, volumes = self._container("StatefulSet", "host")
        self._host = Host(volumes["home"], config, env=environment)
        self._host.command = [*command, "--port", "0"]
        return self._host

    def worker(self, name, *arguments):
        command, environment, volumes = self._container("Deployment", name)
        config = json.loads(self.chart["ConfigMap"]["data"]["config.json"])
        config["sandbox"]["readOnlyPaths"] = [str(self.gate)]
        volumes["config"].write_text(json.dumps(config))
        return Daemon(volumes["home"], [*command, "--name", name, *arguments], environment)

    def exec_in_host(self, *command):
        return subprocess.run(command, env=self._host.env, capture_output=True, text=True)

    def host_is_live(self):
        [container] = self.chart["StatefulSet"]["spec"]["template"]["spec"]["containers"]
        return self.exec_in_host(*container["livenessProbe"]["exec"]["command"]).returncode == 0

    def create_pool(self):
        """As the chart's notes say to."""
        printed = self.exec_in_host("brevi", "worker", "pool", "create", "cluster").stdout
        self.secrets["brevi-pool"] = dict(line.split("=") for line in printed.splitlines())

    def wanted_pods(self):
        [trigger] = self.chart["ScaledObject"]["spec"]["triggers"]
        [token] = self.chart["TriggerAuthentication"]["spec"]["secretTargetRef"]
        scaler = trigger["metadata"]
        headers = {"Authorization": f"Bearer {self._secret(token)}"}
        answer = httpx.get(
            _replaced(scaler["url"], self._addresses), headers=headers, verify=scaler["unsafeSsl"] != "true"
        )
        return math.ceil(answer.raise_for_status().json()[scaler["valueLocation"]] / int(scaler["targetValue"]))

    def _container(self, kind, pod):
        [container] = self.chart[kind]["spec"]["template"]["spec"]["containers"]
        volumes = {}
        places = dict(self._addresses)
        for mount in container["volumeMounts"]:
            path = volumes[mount["name"]] = self.root / pod / mount["mountPath"].lstrip("/")
            (path.parent if "subPath" in mount else path).mkdir(parents=True, exist_ok=True)
            places[mount["mountPath"]] = str(path)
        environment = {
            each["name"]: _replaced(each["value"], places)
            if "value" in each
            else self._secret(each["valueFrom"]["secretKeyRef"])
            for each in container["env"]
        }
        return [_replaced(word, places) for word in container["args"]], environment, volumes

    def _secret(self, reference):
        return self.secrets[reference["name"]][reference["key"]]


def _replaced(text, places):
    return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)
