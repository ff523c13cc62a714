from attribution.jobs.leases import lease
from attribution.jobs.periodic import periodic
from attribution.lineage.fingerprint_texts import learn_what_varies


@periodic(seconds=120)
def steady_fingerprints() -> None:
    with lease("fingerprints") as held:
        if held:
            learn_what_varies()
