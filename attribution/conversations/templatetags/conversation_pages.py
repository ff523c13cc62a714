from typing import NamedTuple

from django import template
from django.template import Context

from attribution.analysis.conversations import MAX_TRACES
from attribution.analysis.model import Run
from attribution.conversations.queries import run_ids_of

register = template.Library()


class Neighbours(NamedTuple):
    number: int
    total: int | None  # None where the conversation goes on past the limit.
    before: Run | None
    after_id: str


@register.simple_tag(takes_context=True)
def neighbours(context: Context, run: Run) -> Neighbours:
    """The earlier runs were read with this one, so only the later ones need to have been digested."""
    run_ids = run_ids_of(context["project"].id, run)
    is_listed, number = run.run_id in run_ids, len(run.conversation)
    later = run_ids[run_ids.index(run.run_id) + 1 :] if is_listed else []
    total = None if len(run_ids) > MAX_TRACES or run.unread_history else number + len(later)
    return Neighbours(number, total, run.previous, later[0] if later else "")
