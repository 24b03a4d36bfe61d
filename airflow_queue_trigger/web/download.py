"""An export, as a file for the client to save."""

from fastapi.responses import StreamingResponse

from ..files import export_csv
from ..model.filters import ItemFilter
from ..queues.queue import Queue
from .paths import segment


def csv_download(queue: Queue, where: ItemFilter) -> StreamingResponse:
    return StreamingResponse(
        export_csv(queue, where),
        media_type="text/csv",
        headers={"Content-Disposition": f"attachment; filename*=UTF-8''{segment(queue.name)}.csv"},
    )
