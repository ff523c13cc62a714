import pytest

from attribution.care import deletions, store
from attribution.care.models import Deletion
from tests.support.faults import arrive, turn


@pytest.mark.django_db(transaction=True)
def test_a_deletion_is_done_only_once_a_replica_that_was_down_has_cleared_its_disk(project, api, care, monkeypatch):
    arrive(project, span := turn("planner"))
    api.post("/api/v1/deletions", {"subject": "trace", "value": span.trace_id}, content_type="application/json")
    monkeypatch.setattr(deletions, "replicas_lag", lambda _: True)
    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda _: False)
    care()
    care(minutes_on=1)
    assert Deletion.objects.values_list("stage", "error").get() == ("clearing", deletions.REPLICA_LAGS)

    replaced_at = store.clock()
    monkeypatch.setattr(deletions, "replicas_lag", lambda _: False)
    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda moment: moment >= replaced_at)
    care(minutes_on=3)
    care(minutes_on=4)
    assert Deletion.objects.values_list("stage", "error").get() == ("clearing", "")

    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda _: False)
    care(minutes_on=5)
    assert Deletion.objects.get().is_done
