"""The stylesheet and scripts."""

import hashlib
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from ...model.errors import NotFound

_FOLDER = Path(__file__).parent / "static"
_FILES = {path.name: path for path in sorted(_FOLDER.rglob("*")) if path.suffix in (".css", ".js")}
# Part of each address, so that browsers can keep the files for good.
VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES.values())).hexdigest()[:12]

router = APIRouter()


@router.get("/static/{name}")
def asset(name: str) -> FileResponse:
    if name not in _FILES:
        raise NotFound("There is no such file. Reload the page.")
    return FileResponse(_FILES[name], headers={"Cache-Control": "private, max-age=31536000, immutable"})
