"""Where a model runs: a file's in a worker, a URL's at its endpoint, and an object's right here."""

from pathlib import Path

from certify.formats.endpoint import Address
from certify.formats.target import Target
from certify.inputs.hosting import current_terms
from certify.inputs.model_files import LoadedModel, load_model


def open_model(source: object, target: Target, *, trust_code: bool) -> LoadedModel:
    if isinstance(source, LoadedModel):
        return source
    if isinstance(source, Address):
        from certify.inputs.endpoints.model import connect

        return connect(source, target)
    if isinstance(source, Path):
        from certify.inputs.workers.model import load_in_worker

        return load_in_worker(source, target, trust_code, current_terms())
    return load_model(source, target, trust_code=trust_code, device=current_terms().device)
