"""The one way to ask a project's model: masked, within the budget, and behind the outbound guard."""

from contextlib import nullcontext

from cryptography.fernet import InvalidToken
from django.conf import settings

from attribution.alerts.encryption import unseal
from attribution.alerts.transports import outbound_guard
from attribution.analysis.investigation.dialogue import ModelError
from attribution.analysis.model import Message
from attribution.investigations import budget
from attribution.investigations.client import MAX_OUTPUT_TOKENS, NotServedError, Reply, complete
from attribution.investigations.endpoint import Endpoint
from attribution.investigations.models import Investigator
from attribution.projects.models import Project
from attribution.sources.masking import masker

NO_MODEL = "No model is set up for this project. An admin can name one under Settings, Investigator."
PRIVATE = "The model's address is private, loopback or link-local. To use it, add it to BACKTRAIL_OUTBOUND_ALLOW."
# Prose has more bytes to a token, but traces are full of figures and ids.
BYTES_A_TOKEN = 3


def investigator_of(project: Project) -> Investigator:
    """The project's row, or an unsaved one with the defaults."""
    return Investigator.objects.filter(project=project).first() or Investigator(project=project)


def endpoint_of(project: Project) -> Endpoint | None:
    return endpoint_for(investigator_of(project))


def endpoint_for(investigator: Investigator) -> Endpoint | None:
    if not investigator.enabled:
        return None
    if not investigator.sealed:
        operators: Endpoint | None = settings.MODEL_ENDPOINT
        return operators
    try:
        address = unseal(investigator.sealed)
    except InvalidToken:
        # Do not fall back to the operator's model: the project chose to send its traces elsewhere.
        return None
    return Endpoint(address.url, investigator.model, address.secret, investigator.protocol)


def ask_model(project: Project, messages: list[Message], purpose: str, as_json: bool = False) -> str:
    """Blocks for up to five minutes, so call it in no transaction. `purpose` names the spend. Raises ModelError."""
    mask = masker(project.id).text
    masked = [Message(message.role, mask(message.text)) for message in messages]
    return paid_reply(investigator_of(project), masked, purpose, as_json).text


def paid_reply(
    investigator: Investigator, messages: list[Message], purpose: str, as_json: bool, share: float = 1
) -> Reply:
    """The call is made only while the day's spend stays within `share` of the budget."""
    if not (endpoint := endpoint_for(investigator)):
        raise ModelError(NO_MODEL)
    booked = (sum(_tokens(message.text) for message in messages), MAX_OUTPUT_TOKENS)
    limit = int(investigator.daily_tokens * share)
    spend = budget.book(investigator.project_id, endpoint.model, purpose, booked, limit)
    # A call that broke off may be charged in full, so only calls that were never served are refunded.
    try:
        with nullcontext() if endpoint.from_operator else outbound_guard.guarded():
            reply = complete(endpoint, messages, as_json)
    except (NotServedError, outbound_guard.RefusedError) as error:
        budget.correct(spend, booked, (0, 0))
        raise (error if isinstance(error, ModelError) else ModelError(PRIVATE)) from None
    used = (reply.input_tokens or booked[0], reply.output_tokens or _tokens(reply.text))
    budget.correct(spend, booked, used)
    budget.add_cost(spend, used)
    return Reply(reply.text, *used)


def _tokens(text: str) -> int:
    return len(text.encode()) // BYTES_A_TOKEN
