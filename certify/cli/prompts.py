"""Asks a person at a terminal for a passphrase or a PIN."""

import getpass
import sys

from certify.errors import InputError


def ask(prompt: str = "Passphrase of the key, or PIN of its token: ") -> str:
    try:
        if sys.stdin is not None and not sys.stdin.isatty():
            return ""
        return getpass.getpass(prompt)
    except EOFError:
        return ""


def ask_twice() -> str:
    passphrase = ask("Passphrase for the new key: ")
    if passphrase and passphrase != ask("The same again: "):
        raise InputError("The two passphrases differ. Try again.")
    return passphrase
