"""How to reach Kafka."""

import os
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, FilePath, SecretStr, ValidationError

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings

_SECRETS = {"sasl_plain_password": "CRAWLMILL_KAFKA_PASSWORD", "ssl_password": "CRAWLMILL_KAFKA_KEY_PASSWORD"}


class Broker(Settings):
    """The names are kafka-python's."""

    bootstrap_servers: str = "127.0.0.1:9092"
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    ssl_cafile: FilePath | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: SecretStr | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_plain_username: str | None = None
    sasl_plain_password: SecretStr | None = None
    request_timeout_ms: int = Field(20_000, ge=2000)
    session_timeout_ms: int = Field(20_000, ge=1000)  # until a silent replica's partitions go to the others
    # Ours: a cluster that is still starting must not get topics with few replicas.
    min_brokers: int = Field(1, ge=1)

    def client_options(self) -> dict[str, Any]:
        options = {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in self
            if name not in ("session_timeout_ms", "min_brokers")
        }
        return options | {
            "bootstrap_timeout_ms": self.request_timeout_ms,
            "client_id": "crawlmill",
            "reconnect_backoff_max_ms": 2000,
        }


def load_broker(address: str | None, file: Path | None) -> Broker:
    """No error quotes the file, which may hold a password."""
    remedy = "docs/services.md lists the settings."
    try:
        given = dict(yaml.safe_load(file.read_bytes()) or {}) if file else {}
    except (yaml.YAMLError, ValueError, TypeError):
        raise UsageError(file, "it is not a YAML mapping", remedy) from None
    given |= {name: os.environ[variable] for name, variable in _SECRETS.items() if variable in os.environ}
    try:
        broker = Broker.model_validate(given | ({"bootstrap_servers": address} if address else {}))
    except ValidationError as error:
        causes = "; ".join(f"{str(each['loc'][0])[:24]}: {each['msg']}" for each in error.errors())
        raise UsageError(file, causes, remedy) from None
    credentials = broker.sasl_mechanism, broker.sasl_plain_username, broker.sasl_plain_password
    if broker.security_protocol.startswith("SASL") and not all(credentials):
        raise UsageError(file, "SASL needs sasl_mechanism, sasl_plain_username and a password", remedy)
    if (broker.ssl_cafile or broker.ssl_certfile) and not broker.security_protocol.endswith("SSL"):
        raise UsageError(file, "it names certificates, but its security_protocol has no TLS", remedy)
    return broker
