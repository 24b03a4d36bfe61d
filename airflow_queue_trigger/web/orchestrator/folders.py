"""Orchestrator keeps queues in folders. Here a folder is a prefix of the queue's name."""

import base64
from typing import Annotated

import orjson
from fastapi import Depends, Request

from ...model.checks import name_key
from ...model.errors import InvalidInput, QueueError
from ...provider.config import setting
from ...queues.queue import Queue

_HEADERS = ("x-uipath-folderpath", "x-uipath-folderkey", "x-uipath-organizationunitid")
_EXAMPLE = '{"Finance": "finance/", "Shared": ""}'


class Folder:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def full_name(self, name: str) -> str:
        return self.prefix + name

    def short_name(self, queue: Queue) -> str:
        return queue.name[len(self.prefix) :]

    def holds(self, queue: Queue) -> bool:
        return name_key(queue.name[: len(self.prefix)]) == name_key(self.prefix)


def _prefixes() -> dict[str, str]:
    try:
        mapping = orjson.loads(setting("orchestrator_folders") or "{}")
    except orjson.JSONDecodeError:
        mapping = None
    if not isinstance(mapping, dict) or not all(isinstance(prefix, str) for prefix in mapping.values()):
        raise QueueError(f"[queues] orchestrator_folders must be JSON such as {_EXAMPLE}. Correct it.")
    return {folder.casefold(): prefix for folder, prefix in mapping.items()}


def _named_folders(request: Request) -> list[str]:
    named = [folder for header in _HEADERS for folder in request.headers.getlist(header)]
    try:
        encoded = request.headers.getlist("x-uipath-folderpath-encoded")
        named += [base64.b64decode(folder, validate=True).decode("utf-16-le") for folder in encoded]
    except ValueError:
        raise InvalidInput("X-UIPATH-FolderPath-Encoded must be Base64 of UTF-16LE text. Encode it so.") from None
    return [folder for folder in named if folder]


async def _folder(request: Request) -> Folder:
    named = _named_folders(request)
    if not named:
        return Folder("")
    prefixes = _prefixes()
    for folder in named:
        if folder.casefold() not in prefixes:
            raise InvalidInput(
                f"The folder {folder[:200]!r} is not known here. Send no folder, or map it to a prefix of queue names "
                f"in Airflow's setting [queues] orchestrator_folders, such as {_EXAMPLE}."
            )
    prefix, *others = {prefixes[folder.casefold()] for folder in named}
    if others:
        raise InvalidInput("The request's headers name different folders. Send only one.")
    return Folder(prefix)


FolderDep = Annotated[Folder, Depends(_folder)]
