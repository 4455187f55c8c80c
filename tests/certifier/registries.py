"""Reads a registry through its command."""

import json

DB = ("--registry", "body.db")


def history(project, *more, file="body.db"):
    return json.loads(project.run("registry", "history", "--registry", file, "--json", *more).out)
