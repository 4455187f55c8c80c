"""The three encodings in which tables and YAML files are read."""

import math
from typing import Literal

Encoding = Literal["utf-8", "utf-16", "windows-1252"]

# Most bytes are also valid Windows-1252, so it comes last.
_CODECS: dict[str, Encoding] = {"utf_16": "utf-16", "utf_8": "utf-8", "cp1252": "windows-1252"}


def detect_encoding(content: bytes) -> Encoding | None:
    """Return the first encoding that decodes all the bytes. UTF-16 needs its byte order mark.

    How natural the text looks plays no part: a table of signs such as € and £ looks like noise.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content, cp_isolation=list(_CODECS), threshold=math.inf, preemptive_behaviour=False
    )
    fitting = {codec for match in matches for codec in match.could_be_from_charset}
    return next((encoding for codec, encoding in _CODECS.items() if codec in fitting), None)
