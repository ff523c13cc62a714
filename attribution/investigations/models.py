from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from attribution.analysis.investigation.case_file import BUDGET_CHARS
from attribution.incidents.models import Incident
from attribution.investigations.endpoint import ANTHROPIC, MAX_MODEL_CHARS, OPENAI
from attribution.projects.models import Project


class Investigator(models.Model):
    """A project's model and what it may be asked. With no model of its own, the project uses the operator's."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="investigator")
    enabled = models.BooleanField(default=True)
    protocol = models.CharField(
        max_length=20, choices=[(OPENAI, "OpenAI-compatible"), (ANTHROPIC, "Anthropic")], default=OPENAI
    )
    model = models.CharField(max_length=MAX_MODEL_CHARS, blank=True)
    sealed = models.TextField(blank=True)  # The address and the key.
    daily_tokens = models.PositiveBigIntegerField(default=1_000_000, validators=[MaxValueValidator(10**12)])
    case_chars = models.PositiveIntegerField(
        default=BUDGET_CHARS, validators=[MinValueValidator(5000), MaxValueValidator(2_000_000)]
    )
    on_complaints = models.BooleanField(default=True)
    on_incidents = models.BooleanField(default=True)
    sample_percent = models.FloatField(default=0, validators=[MinValueValidator(0), MaxValueValidator(100)])
    # While the model is failing, only what a person asks for is tried.
    resting_until = models.DateTimeField(default=timezone.now)
    # Digests are searched twice: those up to `glimpsed_ns` have been searched once, and up to `followed_ns` twice.
    followed_ns = models.BigIntegerField(default=0)
    glimpsed_ns = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.model


class Trigger(models.IntegerChoices):
    """The most urgent first."""

    REQUEST = 0, "Request"
    COMPLAINT = 1, "Complaint"
    INCIDENT = 2, "Incident"
    SAMPLE = 3, "Sample"


class State(models.TextChoices):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


OPEN_STATES = (State.WAITING, State.RUNNING)


class Investigation(models.Model):
    """One job of having the model read a run. Its findings are stored as records of the traces that they quote."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="investigations")
    run_id = models.CharField(max_length=64)
    trigger = models.PositiveSmallIntegerField(choices=Trigger)
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="investigations")
    sampled = models.BooleanField(default=False)  # The run is in the sample, whatever started this.
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    problem = models.TextField(blank=True)
    model = models.CharField(max_length=MAX_MODEL_CHARS, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    # The model's replies so far, so that a resumed investigation does not pay for them again. Emptied at the end.
    replies = models.JSONField(default=list)
    attempts = models.PositiveSmallIntegerField(default=0)
    steps = models.PositiveIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    findings = models.PositiveSmallIntegerField(default=0)
    likely_findings = models.PositiveSmallIntegerField(default=0)
    refused_findings = models.PositiveSmallIntegerField(default=0)
    requested_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["project", "run_id"]), models.Index(fields=["state", "due_at"])]

    def __str__(self) -> str:
        return self.run_id

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES


class Spend(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="model_spend")
    day = models.DateField()  # In UTC.
    model = models.CharField(max_length=MAX_MODEL_CHARS)
    purpose = models.CharField(max_length=40)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(null=True)  # US dollars, of the calls that had a price.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day", "model", "purpose"], name="one_spend_a_day")]

    def __str__(self) -> str:
        return f"{self.model} on {self.day}"


class Judgement(models.Model):
    """Whether one sampled run kept one criterion."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="judgements")
    run_id = models.CharField(max_length=64, db_index=True)
    run_started_at = models.DateTimeField()
    environment = models.TextField(blank=True)
    contract_id = models.CharField(max_length=100)
    criterion = models.TextField()
    kept = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["project", "run_started_at"])]

    def __str__(self) -> str:
        return self.criterion
