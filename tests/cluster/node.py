"""A real node: containerd, a kubelet, kube-proxy and CoreDNS. Only inside in-namespaces.sh."""

import json
import os
import subprocess

from tests.servers.process import TOOLS, wait_until

FOLDER = TOOLS.with_name(".cluster")
ADDRESS = "10.244.0.1"


def start_node(plane):
    assert os.environ.get("CRAWLMILL_PRIVATE_NODE"), "run this by `make test-cluster`"
    folder, programs = plane.folder, FOLDER / "node/bin"
    routes = {
        "type": "host-local",
        "ranges": [[{"subnet": "10.244.0.0/24"}]],
        "routes": [{"dst": "10.96.0.0/24"}],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": routes}
    (folder / "cni").mkdir()
    (folder / "cni/10.conflist").write_text(
        json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
    )
    (folder / "containerd.toml").write_text(f"""
        version = 2
        root = "{folder}/containerd"
        disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "localhost/kafka:test"
        disable_cgroup = true
        disable_apparmor = true
        restrict_oom_score_adj = true
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
    """)
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "featureGates": {"KubeletInUserNamespace": True},
        "address": ADDRESS,
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        "resolvConf": "",
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "volumePluginDir": str(folder / "flex"),
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    (folder / "kubelet.json").write_text(json.dumps(kubelet))
    zone = f"kubernetes cluster.local in-addr.arpa {{\nkubeconfig {plane.config} test\nttl 1\n}}"
    (folder / "Corefile").write_text(f".:53 {{\nbind {ADDRESS}\n{zone}\n}}")

    plane.serve("containerd", config=folder / "containerd.toml")
    for archive in FOLDER.glob("archives/*.tar"):
        subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", archive], check=True)
    plane.serve(
        programs / "kubelet",
        config=folder / "kubelet.json",
        kubeconfig=plane.config,
        node_ip=ADDRESS,
        root_dir=folder / "kubelet",
    )
    untouched = dict.fromkeys(
        ("conntrack_max_per_core", "conntrack_tcp_timeout_established", "conntrack_tcp_timeout_close_wait"), 0
    )
    plane.serve(
        programs / "kube-proxy",
        kubeconfig=plane.config,
        proxy_mode="iptables",
        masquerade_all="true",
        **untouched,
    )
    plane.serve(programs / "coredns", conf=folder / "Corefile")
    wait_until(lambda: " Ready" in plane.kubectl("get", "nodes"), pause=1)
    plane.kubectl("taint", "node", "localhost", "node.kubernetes.io/not-ready-")
