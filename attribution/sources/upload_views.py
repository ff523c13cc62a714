"""The upload box's requests. Each answer is a part of the page."""

from typing import IO, cast

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from attribution import trace_store
from attribution.projects import audit
from attribution.projects.models import Role
from attribution.projects.pages import ProjectRequest, project_page
from attribution.sources.uploads import Upload
from ingest.compression import MAX_BODY_BYTES
from ingest.store.arrivals import count_waiting
from ingest.store.errors import Overloaded, StorageUnavailable
from ingest.values import storable


@project_page(Role.ADMIN)
@require_POST
def upload(request: ProjectRequest) -> HttpResponse:
    stored, refusal = Upload(request.project), ""
    files = [(storable(file.name or ""), cast(IO[bytes], file.file)) for file in request.FILES.getlist("files")]
    if int(request.META.get("CONTENT_LENGTH") or 0) > MAX_BODY_BYTES:
        refusal = f"That is more than {MAX_BODY_BYTES >> 20} MiB. Gzip the files, or use backtrail import."
    else:
        try:
            stored.store(files)
        except (Overloaded, StorageUnavailable) as error:
            refusal = f"The upload stopped part of the way: {error}. Send the files again; nothing is stored twice."
        audit.record(request, "uploaded files", request.project, files=len(files), spans=stored.spans)
    tone = "bad" if stored.rejected and not stored.spans else "warn"
    return render(request, "sources/uploaded.html", {"upload": stored, "refusal": refusal, "tone": tone})


@project_page()
def analysing(request: ProjectRequest) -> HttpResponse:
    typed = request.GET.get("total", "")[:9]
    total = int(typed) if typed.isdecimal() else 0
    waiting = min(count_waiting(trace_store.clickhouse(), request.project.id), total)
    return render(request, "sources/analysing.html", {"waiting": waiting, "total": total, "done": total - waiting})
