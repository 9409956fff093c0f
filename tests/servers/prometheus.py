"""A real Prometheus."""

import json
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.servers.process import Server, free_ports, is_listening, program


class Prometheus(Server):
    def __init__(self, folder, ports, **labels):
        [self.port] = free_ports(1)
        targets = [{"targets": [f"127.0.0.1:{port}" for port in ports], "labels": labels}]
        job = {"job_name": "crawlmill", "scrape_interval": "1s", "static_configs": targets}
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        options = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/samples"
        command = program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{self.port}"
        super().__init__(command, folder / "prometheus.log", lambda: is_listening(self.port))

    def ask(self, query):
        try:
            with urlopen(
                f"http://127.0.0.1:{self.port}/api/v1/query?{urlencode({'query': query})}"
            ) as answer:
                return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]
        except OSError:  # it is starting
            return []
