"""A real control plane: etcd, the API server, the controller manager and the scheduler."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.servers.process import Server, free_ports, program, wait_until

CHART = Path(__file__).parents[2] / "charts" / "crawlmill"
NAMESPACE = "mill"


class ControlPlane(ExitStack):
    """With an `address` other than loopback, which is for a private network namespace, Pods can reach it."""

    def __init__(self, folder, address="127.0.0.1"):
        super().__init__()
        self.folder, self.address, self.config = folder, address, folder / "admin.kubeconfig"

    def start(self):
        folder, token, (self.port, etcd, peers) = self.folder, secrets.token_hex(16), free_ports(3)
        key, certificate, on_loopback = folder / "tls.key", folder / "tls.crt", self.address == "127.0.0.1"
        subject = (
            "-subj",
            "/CN=kube-apiserver",
            "-addext",
            f"subjectAltName=IP:{self.address},IP:10.96.0.1,DNS:kubernetes.default.svc",
        )
        self._run(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            key,
            "-out",
            certificate,
            *subject,
        )
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters")
        self.write_config(self.config, token)
        clients = dict.fromkeys(("listen_client_urls", "advertise_client_urls"), f"http://127.0.0.1:{etcd}")
        self.serve("etcd", data_dir=folder / "etcd", listen_peer_urls=f"http://127.0.0.1:{peers}", **clients)
        self.serve(
            "kube-apiserver",
            etcd_servers=f"http://127.0.0.1:{etcd}",
            bind_address=self.address,
            advertise_address=self.address,
            secure_port=self.port,
            endpoint_reconciler_type="none" if on_loopback else "lease",
            tls_cert_file=certificate,
            tls_private_key_file=key,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            kubelet_preferred_address_types="InternalIP",
            service_cluster_ip_range="10.96.0.0/24",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=key,
            service_account_signing_key_file=key,
        )
        wait_until(lambda: self.kubectl("get", "--raw", "/readyz", check=False) == "ok", pause=0.5)
        common = {"kubeconfig": self.config, "secure_port": 0, "leader_elect": "false"}
        self.serve(
            "kube-controller-manager",
            service_account_private_key_file=key,
            root_ca_file=certificate,
            flex_volume_plugin_dir=folder / "flex",
            controllers="*,-nodelifecycle",  # a fake node sends no heartbeats
            **common,
        )
        self.serve("kube-scheduler", **common)
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}}
        )
        return self

    def serve(self, name, **options):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        path = name if os.sep in str(name) else program(name)
        return self.enter_context(
            Server([path, *flags], self.folder / f"{Path(name).name}.log", lambda: True)
        )

    def write_config(self, path, token):
        server = {
            "server": f"https://{self.address}:{self.port}",
            "certificate-authority": str(self.folder / "tls.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE}}
            ],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, **options):
        return self._run(program("kubectl"), *arguments, **options)

    def helm(self, *arguments, values=None, **options):
        return self._run(
            program("helm"), *arguments, "--values", "-", given=json.dumps(values or {}), **options
        )

    def apply(self, *objects, **options):
        return self.kubectl("apply", "--filename", "-", given="\n".join(map(json.dumps, objects)), **options)

    def get(self, kind, *arguments):
        found = json.loads(self.kubectl("get", kind, *arguments, "--output", "json"))
        return found.get("items", found)

    def volume(self, name, claim, path):
        """For this claim alone, on a folder of the node."""
        path.mkdir(mode=0o777, exist_ok=True)
        path.chmod(0o777)
        spec = {"capacity": {"storage": "1Ti"}, "accessModes": ["ReadWriteOnce", "ReadWriteMany"]}
        spec |= {"hostPath": {"path": str(path)}, "claimRef": {"namespace": NAMESPACE, "name": claim}}
        self.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})

    def _run(self, *command, given=None, check=True):
        """Returns what it printed, or with `check` off its complaint."""
        environment = os.environ | {"KUBECONFIG": str(self.config), "HOME": str(self.folder)}
        done = subprocess.run(
            [*map(str, command)], input=given, capture_output=True, text=True, env=environment
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout + done.stderr * bool(done.returncode)
