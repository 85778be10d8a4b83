"""A real kube-apiserver and etcd on loopback, with RBAC, for the tests and tools/soak."""

import json
import os
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from local_cluster import ROOT, free_ports

START_SECONDS = 180
KUBECONFIG = """apiVersion: v1
kind: Config
clusters: [{{name: own, cluster: {{server: "{url}", certificate-authority: "{ca_file}"}}}}]
users: [{{name: admin, user: {{token: "{token}"}}}}]
contexts: [{{name: own, context: {{cluster: own, user: admin}}}}]
current-context: own
"""


class Kubernetes:
    """It has no nodes and no controllers, so a pod is only a record."""

    def __init__(self, home: Path) -> None:
        install = [str(ROOT / "tools/helpers/install-versions"), "kubernetes"]
        self.programs = Path(subprocess.check_output(install, text=True).strip()) / "kubernetes/bin"
        self.home, self.ca_file, self.key = home, home / "ca.crt", home / "key"
        self.port, self.etcd_port, self.peer_port = free_ports(3)
        self.url, self.admin_token = f"https://127.0.0.1:{self.port}", os.urandom(16).hex()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        home.mkdir(parents=True, exist_ok=True)
        (home / "tokens").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        (home / "kubeconfig").write_text(
            KUBECONFIG.format(url=self.url, ca_file=self.ca_file, token=self.admin_token)
        )
        command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test".split()
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-keyout", str(self.key), "-out", str(self.ca_file)]
        subprocess.run(command, check=True, capture_output=True)
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca_file)),
        )

    def launch(self, name: str, options: dict[str, object]) -> None:
        """Without our environment, which might name a proxy or another cluster."""
        if name in self.processes:
            return
        command = [str(self.programs / name), *(f"--{key}={to}" for key, to in options.items())]
        with open(self.home / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(
                command, env={"HOME": str(self.home)}, stdout=log, stderr=log
            )

    def start(self) -> None:
        etcd, peer = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, self.peer_port))
        self.launch(
            "etcd",
            {
                "data-dir": self.home / "etcd",
                "listen-client-urls": etcd,
                "advertise-client-urls": etcd,
                "listen-peer-urls": peer,
                "initial-advertise-peer-urls": peer,
                "initial-cluster": f"default={peer}",
            },
        )
        self.launch(
            "kube-apiserver",
            {
                "etcd-servers": etcd,
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "endpoint-reconciler-type": "none",
                "secure-port": self.port,
                "tls-cert-file": self.ca_file,
                "tls-private-key-file": self.key,
                "token-auth-file": self.home / "tokens",
                "authorization-mode": "RBAC",
                "event-ttl": "48h",
                "allow-privileged": "true",
                "service-cluster-ip-range": "10.0.0.0/24",
                "service-account-issuer": self.url,
                "service-account-key-file": self.ca_file,
                "service-account-signing-key-file": self.key,
                "disable-admission-plugins": "ServiceAccount",
            },
        )
        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            ended = [name for name, each in self.processes.items() if each.poll() is not None]
            if ended or time.monotonic() > deadline:
                log = self.home / f"{(ended or ['kube-apiserver'])[0]}.log"
                raise SystemExit(f"Kubernetes did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)

    def is_ready(self) -> bool:
        try:
            return self.send("GET", "/readyz")[0] == 200
        except OSError:
            return False

    def send(
        self, method: str, path: str, body: bytes | None = None, token: str | None = None
    ) -> tuple[int, bytes]:
        headers = {
            "Authorization": f"Bearer {token or self.admin_token}",
            "Content-Type": f"application/{'merge-patch+' * (method == 'PATCH')}json",
        }
        request = urllib.request.Request(self.url + path, body, headers, method=method)
        try:
            with self.opener.open(request, timeout=START_SECONDS) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def call(self, method: str, path: str, body: object = None) -> Any:
        status, text = self.send(method, path, None if body is None else json.dumps(body).encode())
        if status >= 300:
            raise RuntimeError(text.decode())
        return json.loads(text)

    def kubectl(self, *arguments: object) -> str:
        command = [str(self.programs / "kubectl"), *map(str, arguments)]
        environment = {"HOME": str(self.home), "KUBECONFIG": str(self.home / "kubeconfig")}
        return subprocess.check_output(command, env=environment, text=True)

    def install(self) -> None:
        self.kubectl("apply", "-f", ROOT / "deploy/kubernetes")

    def daemon_token(self) -> str:
        path = "/api/v1/namespaces/faulttrace/serviceaccounts/faulttraced/token"
        made = self.call("POST", path, {"spec": {"expirationSeconds": 48 * 3600}})
        return str(made["status"]["token"])

    def add_namespace(self, name: str) -> None:
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def events(self, namespace: str) -> list[Any]:
        path = f"/apis/events.k8s.io/v1/namespaces/{namespace}/events"
        return list(self.call("GET", path)["items"])

    def counts(self, namespace: str) -> list[int]:
        return sorted(event.get("series", {}).get("count", 1) for event in self.events(namespace))

    def kill(self, name: str = "kube-apiserver") -> None:
        if process := self.processes.pop(name, None):
            process.kill()
            process.wait()

    def stop(self) -> None:
        self.kill()
        self.kill("etcd")
