"""The encoding is the first that Python's own codecs accept, however odd the text looks."""

from hypothesis import example, given
from hypothesis import strategies as st

from certify.formats.encodings import detect_encoding

ENCODED = st.builds(
    lambda text, codec: text.encode(codec, errors="ignore"),
    st.text() | st.text("a,\n€£±½Ã©éÿþ"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "windows-1252"]),
)


def decodes(content, codec):
    try:
        content.decode(codec)
    except UnicodeDecodeError:
        return False
    return codec != "utf-16" or content[:2] in (b"\xff\xfe", b"\xfe\xff")


@given(ENCODED | st.binary())
@example("g,p\n€,1\n£,0\n".encode("windows-1252"))
@example("# coding: cp1252\n±,½\n".encode())
def test_the_encoding_is_the_first_that_decodes_every_byte(content):
    fitting = (codec for codec in ("utf-16", "utf-8", "windows-1252") if decodes(content, codec))
    assert detect_encoding(content) == next(fitting, None)
