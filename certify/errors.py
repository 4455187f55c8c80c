"""The errors that certify raises on purpose. Any other exception is a defect of ours."""


class CertifyError(Exception):
    """Base of all our errors. The message names the place, the cause and the way out."""

    exit_code = 2


class InputError(CertifyError):
    """A file, a setting or a model cannot be used as given."""


class SettingError(InputError):
    """A setting is at fault. Whoever read the settings adds the file and the line."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


class SeveralSheets(InputError):
    """A workbook's table could be on any of these sheets, and nothing says on which."""

    def __init__(self, message: str, *sheets: str) -> None:
        super().__init__(message)
        self.sheets = sheets


class NoHeader(InputError):
    """A table starts with a case, below so many lines, and nothing names its columns."""

    def __init__(self, message: str, title_lines: int = 0, width: int = 0) -> None:
        super().__init__(message)
        self.title_lines, self.width = title_lines, width


def missing_extra(need: str, extra: str, error: ImportError) -> InputError:
    """`need` says who needs which library, as in "A token needs python-pkcs11"."""
    return InputError(
        f"{need}, which does not import ({error}). In certify's clone, run: "
        f'pip install ".[{extra}]"'
    )


def no_verdict(what: str, instead: str) -> TypeError:
    """For `if result:` on a result that neither passes nor fails, which would always hold."""
    return TypeError(f"{what} has no verdict, so it is neither true nor false. {instead}")


class DoesNotFit(CertifyError):
    """A requirement cannot be measured on this target, so its finding is inconclusive."""

    exit_code = 3


class Refused(CertifyError):
    """A run cannot be signed."""

    exit_code = 1


class InvalidCertificate(CertifyError):
    """A certificate does not hold, or does not cover what it was checked against."""

    exit_code = 1
    id: str | None = None
    """The certificate's id, if its signature held."""
    role: str | None = None
    """Its issuer's role, likewise."""
