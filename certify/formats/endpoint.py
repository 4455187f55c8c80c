"""How to call a model that is served at a URL."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from certify.errors import SettingError
from certify.formats.base import Format, Number, Text, Whole, reject
from certify.hub import is_hub_name

TOKEN_VARIABLE = "CERTIFY_ENDPOINT_TOKEN"
ENDPOINT = "endpoint"
"""The `kind` of such a model."""


class Endpoint(Format):
    """Settings for a `model` that is a URL."""

    protocol: Literal["open-inference", "mlflow"] | None = None
    """Needed only if the URL ends in neither `/infer` nor `/invocations`."""
    returns: Literal["outcomes", "indices", "probabilities"] = "outcomes"
    """Whether an answer is the outcome itself, its place in `classes`, or each class's chance."""
    output: Text | None = None
    """The output that holds the answers, if there are several."""
    probabilities: Text | None = None
    """A further output that holds the probabilities, in the order of `classes`."""
    tensor: Text | None = None
    """Open Inference: send one matrix under this name, in place of one input for each column."""
    datatype: Literal["FP64", "FP32"] = "FP64"
    """Open Inference: the type of that matrix, or of each column with fractions."""
    batch_rows: Whole = Field(default=1000, ge=1, le=100_000)
    """The most rows in one request."""
    timeout: Number = Field(default=60, gt=0, le=600)
    """The seconds that one request may take."""
    retries: Whole = Field(default=5, ge=0, le=10)
    """How often a request is tried again during an outage or throttling."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.probabilities and self.returns == "probabilities":
            reject("The answers are probabilities already. Remove this.", "probabilities")
        if self.probabilities and self.output in (None, self.probabilities):
            reject('Name the other output, of answers, as "output: NAME".', "probabilities")
        return self


def is_url(text: str | None) -> bool:
    return "://" in (text or "") and not is_hub_name(text)


@dataclass(frozen=True)
class Address:
    """A URL that is fit to be stored and shown."""

    url: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> Self:
        """No message quotes the URL, since a faulty one may hold a secret."""
        if re.search(r"[@?#;]", url):
            raise SettingError(
                "The model's URL holds credentials or a query, which would be stored and "
                f"published. Remove them, and put a token in {TOKEN_VARIABLE}.",
                "model",
            )
        try:
            parts = urlsplit(url)
            port = {"http": 80, "https": 443}[parts.scheme] if parts.port is None else parts.port
            plain = re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-\[\]-~]*)?", url, re.ASCII)
            if plain and parts.hostname and port:
                return cls(url, parts.hostname, port)
        except (ValueError, KeyError):
            pass
        raise SettingError(
            "model is no URL of an endpoint. Write it in ASCII, as https://HOST/PATH. For a file, "
            "download it and give its path.",
            "model",
        )

    @property
    def authority(self) -> str:
        return urlsplit(self.url).netloc.lower()

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def is_on(self, host: str) -> bool:
        """`host` is a name or an address, with or without a port."""
        name = f"[{self.host}]" if ":" in self.host else self.host
        return host.lower() in (self.host, name, f"{name}:{self.port}")
