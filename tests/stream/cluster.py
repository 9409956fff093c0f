"""Services as real processes around one store."""

import itertools
import json
import signal
import sys
from contextlib import ExitStack, contextmanager
from subprocess import TimeoutExpired
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from crawlmill.runtime.stream.broker import load_broker
from crawlmill.runtime.stream.status import read_status
from crawlmill.runtime.stream.stream import open_stream
from tests.samples import crawlmill
from tests.servers.process import Server, free_ports, is_listening, wait_until


class Service(Server):
    def __init__(self, arguments, log, environment):
        self.port, self.metrics_port = free_ports(2)
        ports = "--port", self.port, "--metrics-port", self.metrics_port
        command = sys.executable, "-m", "crawlmill", "serve", *arguments, *ports
        super().__init__(command, log, lambda: all(map(is_listening, ports[1::2])), environment)

    def drain(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) == 0, self.log.read_text()[-3000:]

    def logs(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def metric(self, name, **labels):
        with urlopen(f"http://127.0.0.1:{self.metrics_port}/metrics") as page:
            samples = [
                s for family in text_string_to_metric_families(page.read().decode()) for s in family.samples
            ]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


class Cluster(ExitStack):
    def __init__(self, address, store, folder, **kafka_settings):
        super().__init__()
        self.store, self.folder, self.services = store, folder, []
        self.config = folder / "kafka.yaml"
        settings = {"bootstrap_servers": address, "session_timeout_ms": 6000, "request_timeout_ms": 10_000}
        self.config.write_text(json.dumps(settings | kafka_settings))
        self._numbers = itertools.count()

    def serve(self, *arguments, wait=True, environment=None):
        log = self.folder / f"{arguments[0]}-{next(self._numbers)}.log"
        common = "--store", self.store, "--kafka-config", self.config, "--workers", 1
        service = Service([*common, *arguments], log, environment)
        self.callback(service.kill)
        self.services.append(service)
        return service.start(wait)

    def submit(self, *arguments, **options):
        try:
            return crawlmill(
                "submit", *arguments, "--store", self.store, "--kafka-config", self.config, **options
            )
        except TimeoutExpired as error:
            raise AssertionError(f"{error.stderr}\n{self._last_logs()}") from None

    def _last_logs(self):
        return "\n".join(
            f"{s.log}, exit status {s.process.poll()}:\n{s.log.read_text()[-1500:]}"
            for s in self.services[-7:]
        )

    def command(self, name, *arguments, **options):
        return crawlmill(name, self.store, *arguments, "--kafka-config", self.config, **options)

    @contextmanager
    def stream(self, wishes=None):
        with open_stream(self.store, load_broker(None, self.config), wishes) as stream:
            yield stream

    def wait_for(self, condition, seconds=180):
        """The first status that meets it."""

        def met():
            nonlocal status
            return condition(status := read_status(stream))

        status = None
        with self.stream() as stream:
            try:
                wait_until(met, seconds, 0.5)
            except AssertionError as error:
                raise AssertionError(f"{status}\n{self._last_logs()}") from error
        return status

    def settle(self, seconds=180):
        """Wait until no message is left. Two looks, since a message may move on during one."""
        self.wait_for(is_idle, seconds)
        return self.wait_for(is_idle, seconds)


def is_idle(status):
    return not any(stage.lag for stage in status.stages) and not {"waiting", "reading"} & set(status.states)
