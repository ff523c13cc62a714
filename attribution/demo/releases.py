"""What was deployed when. Hours count from the demo's first start, so history is negative."""

from random import Random

LARGE_MODEL, SMALL_MODEL = "heron-large", "wren-small"
STABLE_RATER, WITHDRAWN_RATER, NEW_RATER = "rater-7", "rater-8-preview", "rater-8"

WITHDRAWN_CANARY = (-6 * 24, -5 * 24)
CANARY, POLICY_CHANGE, FIRST_MISREADING, FULL_ROLLOUT = -30, -27, -14, -4
CANARY_SHARE = 0.35
NEW_SURVEY_SCHEMA = -20
# The spells in which the chat's help index holds superseded terms.
OLD_TERMS, OLD_TERMS_AGAIN = (-26.0, -11.0), (-2.0, float("inf"))


def rate_model(hour: float, random: Random) -> str:
    in_canary = random.random() < CANARY_SHARE
    if hour >= FULL_ROLLOUT or (in_canary and hour >= CANARY):
        return NEW_RATER
    return WITHDRAWN_RATER if in_canary and WITHDRAWN_CANARY[0] <= hour < WITHDRAWN_CANARY[1] else STABLE_RATER


def tariff_policy(hour: float) -> str:
    return "tariff-book-12" if hour >= POLICY_CHANGE else "tariff-book-11"


def has_old_terms(hour: float) -> bool:
    return OLD_TERMS[0] <= hour < OLD_TERMS[1] or hour >= OLD_TERMS_AGAIN[0]


def chat_version(hour: float) -> str:
    return f"2.{sum(hour >= released for released in (*OLD_TERMS, OLD_TERMS_AGAIN[0]))}.0"
