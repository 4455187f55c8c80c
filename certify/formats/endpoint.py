"""How to call a model that is served at a URL."""

from certify.formats.base import Format


class Endpoint(Format):
    """Settings for a `model` that is a URL."""
