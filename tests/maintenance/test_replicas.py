import pytest

from attribution.maintenance import deletions, store
from attribution.maintenance.models import Deletion
from tests.support.faults import arrive, turn


@pytest.mark.django_db(transaction=True)
def test_a_deletion_is_done_only_once_a_replica_that_was_down_has_cleared_its_disk(project, api, maintain, monkeypatch):
    arrive(project, span := turn("planner"))
    api.post("/api/v1/deletions", {"subject": "trace", "value": span.trace_id}, content_type="application/json")
    monkeypatch.setattr(deletions, "replicas_lag", lambda _: True)
    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda _: False)
    maintain()
    maintain(minutes_on=1)
    assert Deletion.objects.values_list("stage", "error").get() == ("clearing", deletions.REPLICA_LAGS)

    replaced_at = store.clock()
    monkeypatch.setattr(deletions, "replicas_lag", lambda _: False)
    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda moment: moment >= replaced_at)
    maintain(minutes_on=3)
    maintain(minutes_on=4)
    assert Deletion.objects.values_list("stage", "error").get() == ("clearing", "")

    monkeypatch.setattr(store, "holds_parts_replaced_by", lambda _: False)
    maintain(minutes_on=5)
    assert Deletion.objects.get().is_done
