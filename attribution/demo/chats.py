"""A customer chats about cancelling a booking. Each message is a run, and the customer may rate the last reply."""

from functools import cached_property

from attribution.demo import releases
from attribution.demo.script import Agent, Document, Script, text
from attribution.demo.workflow import Workflow
from ingest.records import OUTCOME_EVENT, Event, Span

SPOT, FLEXIBLE = "spot", "flexible"
SPOT_SHARE = 0.35
TERMS = {
    "title": "Cancellation terms",
    "content": "A flexible booking can be cancelled free of charge until pickup. A spot booking cannot.",
}
_QUESTIONS = (
    "Can I still cancel it without a fee?",
    "Our plans changed. Is there a charge if I cancel?",
    "What does it cost to cancel?",
)
_YES = (
    "Good news, you can cancel this booking free of charge.",
    "Yes, until pickup it can be cancelled free of charge.",
    "You can cancel free of charge, and I can do that for you now.",
)
_NO = (
    "I am sorry, a spot booking cannot be cancelled free of charge.",
    "Unfortunately you cannot cancel a spot booking free of charge.",
)


class Chat(Workflow):
    name, lead, lead_role = "booking_chat", "chat_agent", "worker"
    terms: Document = TERMS
    verdict, rated_share = "good", 0.3

    @cached_property
    def booking(self) -> Document:
        # While the old terms are in the index, every spot booking is part of that story.
        is_spot = self.random.random() < SPOT_SHARE and not releases.has_old_terms(self.hour)
        return {
            "booking_id": f"BK-{self.random.randrange(10_000, 99_999)}",
            "fare": SPOT if is_spot else FLEXIBLE,
            "status": "confirmed",
        }

    @property
    def is_free(self) -> bool:
        return bool(self.booking["fare"] == FLEXIBLE)

    def play(self) -> list[Span]:
        resource = self.script.resource | {"service.version": releases.chat_version(self.hour)}
        self.script.resource, self.history = resource, list[Document]()
        self.conversation = f"chat-{self.random.randbytes(4).hex()}"
        opening = super().play()
        self.script.wait(12)
        self.script = Script(self.random, self.script.now_ns, resource)
        root, *_ = question = super().play()
        if self.random.random() < self.rated_share:
            said = {"verdict": self.verdict, "source": "thumbs"}
            self.feedback.append(Event(root.trace_id, "", f"thumbs-{root.span_id}", OUTCOME_EVENT, root.end_ns, said))
        return opening + question

    def request(self) -> str:
        return self.random.choice(_QUESTIONS) if self.history else f"Is booking {self.booking['booking_id']} confirmed?"

    def work(self, lead: Agent) -> str:
        is_opening = not self.history
        lead.history[:0], self.history = self.history, lead.history
        if is_opening:
            lead.call("get_booking", {"booking_id": self.booking["booking_id"]}, self.booking)
            return f"Yes, booking {self.booking['booking_id']} is confirmed."
        found = {"gen_ai.retrieval.documents": text([self.terms])}
        lead.call("search_help", {"query": "cancellation fee"}, self.terms, found)
        return self.random.choice(_YES if self.is_free else _NO)
