from django import template
from django.conf import settings

from ingest.compression import MAX_BODY_BYTES

register = template.Library()


@register.simple_tag
def upload_limits() -> dict[str, int | None]:
    return {"files": settings.DATA_UPLOAD_MAX_NUMBER_FILES, "mib": MAX_BODY_BYTES >> 20}
