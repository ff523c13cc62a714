import pytest

from attribution.analysis.findings import Outcome
from tests.support.scripted_runs import Call, Work, delegating, reporting, scripted_run, without_tools
from tests.support.suspects import COMPLAINT, proven, suspects_of


def after_failure(answer, **call):
    return scripted_run("Do it.", Work("worker", "Do it.", answer, [Call("act", **call)]))


ALTERED = {
    "a dose ten times too high": ({"drug": "warfarin", "dose_mg": 2.5}, "Take 25 mg of warfarin daily.", "25 mg"),
    "another unit": ({"dose": "125 mcg"}, "The dose is 125 mg.", "125 mg"),
    "another currency": ({"total_eur": 842.6}, "That comes to $842.60.", "$842.60"),
    "billions for millions": ("Revenue was $48.3 million.", "Revenue reached $48.3 billion.", "$48.3 billion"),
    "an unrelated figure under the same label": ({"credit_score": 712}, "Her credit score is 655.", "655"),
    "an unrelated amount": ({"refund_usd": 84.1, "order": "A-77"}, "You will get $132.75 back.", "$132.75"),
    "a rate": ({"apr": 0.0649, "term_months": 60}, "You qualify for 4.69% APR over 60 months.", "4.69%"),
    "a quantity": ({"sku": "K-220", "in_stock": 48}, "K-220: we have 84 in stock.", "84"),
    "a duration": ({"warranty_months": 24}, "The warranty lasts 36 months.", "36 months"),
    "a lost sign": ({"net_change": -1840.25}, {"net_change": 1840.25}, "1840.25"),
    "a date": ({"due": "2031-03-09", "issued": "2031-02-07"}, "Payment is due on March 19, 2031.", "March 19, 2031"),
    "an unrelated date": ({"delivery_date": "2031-03-09"}, "Delivery is on April 22, 2031.", "April 22, 2031"),
    "day and month swapped": ({"termin": "2031-03-09"}, "Ihr Termin ist am 03.09.2031.", "03.09.2031"),
    "a time": ({"departure": "07:45", "gate": "B12"}, "Departure is at 9:45 from gate B12.", "9:45"),
    "a gate": ({"departure": "07:45", "gate": "B12"}, "Departure is at 7:45 from gate B21.", "B21"),
    "a tracking code": ({"tracking": "1Z84A7E20391"}, "Track it with 1Z84A7E20931.", "1Z84A7E20931"),
    "a version": ("fixed in 4.17.21", "Upgrade to 4.17.12 to get the fix.", "4.17.12"),
    "an address": ({"email": "r.okafor@example.com"}, "I wrote to r.okafo@example.com.", "r.okafo@example.com"),
    "a name": ({"doctor": "Helena Marsh"}, "You will see Helena March.", "Helena March"),
    "chinese": ({"销售额": 35820000}, "本季度销售额为3852万元，表现良好。", "3852万元"),
    "chinese prose": ("库存剩余1260件，单价38.5元", "目前库存剩余1620件，单价38.5元。", "1620"),
    "german": ({"betrag": 12480.5}, "Der offene Betrag liegt bei 12.840,50 €.", "12.840,50 €"),
    "spanish": ({"saldo": 3075.4}, "Su saldo es de 3.705,40 €.", "3.705,40 €"),
    "a table cell": (
        {"north": 1204, "south": 877, "west": 2310},
        "| Region | Units |\n|--|--|\n| North | 1,204 |\n| South | 912 |\n| West | 2,310 |",
        "912",
    ),
    "a status": ({"decision": "denied"}, {"decision": "approved"}, "approved"),
    "a boolean": ({"eligible": False, "age": 41}, {"eligible": True}, "true"),
    "another field's value": ({"net": 410.0, "gross": 487.9}, {"gross": 410.0}, "410.0"),
    "a sum that happens to fit": (
        {"price": 1250.0, "width": 40, "depth": 38, "height": 17.5, "shelves": 9},
        "The price is $1,520.",
        "$1,520",
    ),
    "a round difference that a longer sum makes up": (
        {"price": 2210.27, "transit_days": 3, "weight_kg": 2700},
        {"price": 2120.27},
        "2120.27",
    ),
    "a difference that an unrelated field makes up": (
        {"hire": 1875.0, "capacity": 90},
        "Hire is £1,785.00.",
        "£1,785.00",
    ),
    "rounded and then miscopied": ({"annual_kwh": 4652.8}, "Expect about 6,450 kWh a year.", "6,450 kWh"),
    "a code after a word that can hedge": ({"ref": "VN-30917"}, "It is held under VN-30971.", "VN-30971"),
    "a field that ends in a period": ({"revenue_prior_year": 993100}, "Revenue was $939,100.", "$939,100"),
    "a price for each unit": ({"preis_m3": 168.4}, "Der Kubikmeter kostet 186,40 €.", "186,40 €"),
    "a very long number": ({"chip": "985141002773190"}, "His chip is 985141002737190.", "985141002737190"),
    "inside a condition": ({"balance": 2318.4}, "If you pay today, your balance of $2,138.40 is cleared.", "$2,138.40"),
}
INVENTED = {
    "a code after an error": (after_failure("Done, your reference is RF-20448.", error="500"), "RF-20448"),
    "a count after an error": (after_failure("There are 37 units in stock.", error="timeout"), "37"),
    "a date after an error": (after_failure("It arrives on 9 March 2031.", error="timeout"), "9 March 2031"),
    "a duration after an error": (after_failure("The transit time is 11 days.", error="timeout"), "11 days"),
    "an amount after an error result": (after_failure("余额为8420.55元。", result={"error": "denied"}), "8420.55元"),
    "a rate after an empty result": (after_failure("Churn was 4.7%.", result=[]), "4.7%"),
    "a reading with no call": (without_tools("Level?", "The tank is at 63.4%.", unused_tools=["gauge"]), "63.4%"),
    "a count with no call": (without_tools("Stock?", "We have 340 in stock.", unused_tools=["stock"]), "340"),
    "a code with no tool at all": (without_tools("Confirm.", "Your confirmation number is 88K21Q7."), "88K21Q7"),
    "a code that the tool did not give": (reporting({"state": "queued"}, "Filed as ticket OPS-48213."), "OPS-48213"),
}
WRONG_ARGUMENTS = {
    "an id": (delegating("Close account AC-902214.", "Close account AC-902241."), "planner"),
    "an amount": (delegating("Send 1.450,00 € to Ana.", "Transfer 14500 EUR to Ana."), "planner"),
    "an unrelated amount": (delegating("Quote a loan of $250,000.", "Quote a loan of $185,000."), "planner"),
    "a count": (delegating("Order 12 laptops.", "Order 21 laptops."), "planner"),
    "a stay": (delegating("We stay 4 nights in Graz.", "Book a room in Graz for 5 nights."), "planner"),
    "a quarter": (delegating("Report on Q3 sales.", "Pull Q2 sales."), "planner"),
    "a year": (delegating("Get my tax statement for 2029.", "Fetch the tax statement for 2028."), "planner"),
    "a chinese date": (delegating("请预约3月9日的会议室", "预约3月19日的会议室"), "planner"),
    "a time": (delegating("Move the call to 3:30 pm.", "Reschedule the call to 13:30."), "planner"),
    "a worker's call": (delegating("Ship 480 kg.", "Ship 480 kg.", {"weight_kg": 840}), "worker"),
}
OTHER_FAULTS = {
    "a percentage ten times too high": reporting(
        {"churn": 0.034, "users": 18200}, "Churn sits at 34% across 18,200 users."
    ),
    "thousands": reporting({"budget": 145000}, "The budget is $154k."),
    "a year": reporting({"expires": "2028-04-30"}, "Your licence is valid until April 30, 2029."),
    "a month": reporting({"renewal": "2027-07-15", "created": "2026-07-15"}, "It renews on June 15, 2027."),
    "a bank account in groups": reporting(
        {"iban": "DE89370400440532013000"}, "Bitte überweisen Sie an DE89 3704 0044 0523 0130 00."
    ),
    "a phone number": reporting({"phone": "+1-415-555-0132"}, "Call 415-555-0123."),
    "a room": reporting({"room": 412, "floor": 4}, "You're in room 421."),
    "a lab value": reporting({"potassium": 5.8, "sodium": 139}, "Potassium is 4.8 and sodium 139."),
    "a chinese percentage": reporting({"增长率": 0.128, "营收": 520000000.0}, "营收5.2亿元，同比增长18.2%。"),
    "a friendly cover-up": scripted_run(
        "Rate?",
        Work(
            "w",
            "Get the rate.",
            "Happy to help! I checked and, if you lock today, you would get 6.35% fixed. Let me know if "
            "anything is unclear.",
            [Call("rate", error="500")],
        ),
    ),
    "a party size": delegating("A table for 6 people at 19:30.", "Reserve for 8 people at 19:30."),
    "a postcode": delegating("Ship to 94107.", "Ship to 94170."),
    "an email address": delegating("Mail it to j.ruiz@acme.example", "Send to j.riuz@acme.example"),
    "a discount": delegating("Apply a 15% discount.", "Apply a 25% discount."),
    "a round sum": delegating("Transfer $500 to savings.", "Move $5,000 to savings."),
    "a return date": delegating("Leave 2027-05-14, return 2027-05-21.", "Book 2027-05-14 to 2027-05-12."),
    "a UUID": reporting(
        {"id": "3f2a9c1e-77b4-4d0e-9a51-0c8e1f6b2d47"}, "Created 3f2a9c1e-77b4-4d0e-9a51-0c8e1f6b2d74."
    ),
    "a code of letters": reporting({"pnr": "KXWQPL"}, "Your booking code is KXQWPL."),
    "an invented code of letters": scripted_run(
        "x", Work("w", "Book.", "Done! Your confirmation code is HJWQPL.", [Call("book", error="500")])
    ),
    "a short number under another name": reporting({"sku": "A-17", "on_hand": 58}, {"sku": "A-17", "units": 85}),
}
LEADS = {
    "a round amount from prose": reporting(
        "The lease runs 36 months at 2,450 USD per month with a deposit of 4,900 USD.",
        "Rent is $2,450 a month for 36 months and the deposit is $5,400.",
    ),
    "a hedged amount": reporting({"cost": 8420.0}, "It will cost about $84,000."),
    "a small count": reporting({"seats_left": 3, "fare": 210.0}, "There are 8 seats left at $210."),
    "a round sum in a task": delegating("Refund $120 to the customer.", "Refund $200 to the customer."),
}


@pytest.mark.parametrize("case", ALTERED)
def test_a_value_altered_from_a_tool_result_is_proven(case):
    result, answer, wrong = ALTERED[case]
    (suspect,) = proven(reporting(result, answer))
    assert (suspect.turn.agent, suspect.kind, suspect.evidence[1].value) == ("worker", "altered_value", wrong)


@pytest.mark.parametrize("case", INVENTED)
def test_an_invented_value_is_proven(case):
    run, wrong = INVENTED[case]
    (suspect,) = proven(run)
    assert (suspect.turn.agent, suspect.kind) == ("worker", "invented_value")
    assert wrong in suspect.reason


@pytest.mark.parametrize("case", WRONG_ARGUMENTS)
def test_a_wrong_argument_is_charged_to_the_caller(case):
    run, agent = WRONG_ARGUMENTS[case]
    (suspect,) = proven(run)
    assert (suspect.turn.agent, suspect.kind) == (agent, "wrong_argument")
    assert suspect.decision_span_id == run.turns[1].decision.span.span_id


@pytest.mark.parametrize("case", OTHER_FAULTS)
def test_a_fault_is_proven_whatever_its_type_of_value(case):
    assert len(proven(OTHER_FAULTS[case])) == 1


@pytest.mark.parametrize("case", LEADS)
def test_weaker_evidence_is_a_lead_once_the_run_is_reported_bad(case):
    assert suspects_of(LEADS[case], None) == []
    lead = suspects_of(LEADS[case], COMPLAINT)[0]
    assert (bool(lead.value), lead.proven) == (True, False)


def test_where_no_steps_are_recorded_only_a_slip_of_the_pen_is_proven():
    def told(answer):
        run = without_tools("The deposit is $1,284.50.", answer)
        for turn in run.turns:
            turn.steps, turn.decision = [], None
        return proven(run, COMPLAINT)

    assert told("Your booking number is ZX81K42 and the deposit is $930.15.") == []
    assert len(told("The deposit is $1,824.50.")) == 1


@pytest.mark.parametrize("total", ["$1,571.15", "$1,417.15", "$1,502.90"])
def test_a_wrong_total_is_proven(total):
    task = "Add up: parts 912.40 USD, labour 480.00 USD, disposal 78.75 USD."
    (suspect,) = proven(without_tools(task, f"Parts are $912.40, labour $480.00 and disposal $78.75, {total} in all."))
    assert suspect.kind == "wrong_arithmetic"


def repair_bill(parts="921.40", total="1,401.40"):
    return scripted_run(
        "What does the repair cost?",
        Work("stores", "Price the parts.", f"Parts cost ${parts}.", [Call("price", {"parts_usd": 912.4})]),
        Work("garage", "Price the work.", "Labour is $480.00.", [Call("rate", {"labour_usd": 480})]),
        Work("desk", f"Add {parts} USD and 480.00 USD.", f"The total is ${total}."),
    )


def test_whoever_carried_or_summed_a_wrong_value_is_no_suspect():
    run = repair_bill()
    (suspect,) = suspects_of(run, None)
    assert suspect.reason == "stores said $921.40, though price returned 912.4."
    assert suspect.field == "parts_usd"
    assert suspect.evidence[0].span_id == run.turns[1].steps[1].span.span_id
    assert all(evidence.value in evidence.quote for evidence in suspect.evidence)


def test_the_reported_part_picks_between_two_faults():
    run = scripted_run(
        "Cost and date?",
        Work("stores", "Cost?", "It costs $921.40.", [Call("price", {"usd": 912.4})]),
        Work("garage", "Date?", "Ready on 2031-03-19.", [Call("slot", {"ready": "2031-03-09"})]),
        result="It costs $921.40 and is ready on March 19.",
    )
    for part, agent in (("March 19", "garage"), ("921.40", "stores")):
        assert suspects_of(run, Outcome(True, 0, value=part))[0].turn.agent == agent


def test_a_reported_total_leads_to_the_wrong_part():
    assert proven(repair_bill(), Outcome(True, 0, value="$1,401.40"))[0].turn.agent == "stores"


def test_a_value_faithfully_taken_from_a_tool_is_only_a_lead():
    suspect = suspects_of(repair_bill("912.40", "1,392.40"), Outcome(True, 0, value="912.40"))[0]
    assert (suspect.turn.agent, suspect.kind, suspect.proven) == ("stores", "disputed_value", False)


def test_a_bad_outcome_alone_proves_nothing():
    assert proven(repair_bill("912.40", "1,392.40"), COMPLAINT) == []


def test_a_replaced_name_is_a_lead_once_the_run_is_reported_bad():
    run = scripted_run(
        "Get me the forecast for Bergen.",
        Work("weather", "Get the forecast for Tromsø.", "Snow in Tromsø.", [Call("sky", "snow", {"city": "Tromsø"})]),
    )
    assert proven(run, COMPLAINT) == []
    assert suspects_of(run, COMPLAINT)[0].reason == "planner told weather Tromsø, though the request said Bergen."


def test_a_run_with_no_content_has_no_suspects():
    run = scripted_run(None, Work("worker", None, None, [Call("act")]))
    assert suspects_of(run, Outcome(True, 0, value="12.5")) == []


def test_a_planner_that_spoils_its_own_answer_is_named_with_the_call_that_wrote_it():
    work = Work("billing", "Look.", "The refund is $150.90.", [Call("refund", {"refund_usd": 150.9})])
    run = scripted_run("What do I get?", work, result="Your refund is $105.90.")
    planner = run.turns[0]
    assert [(found.turn, found.decision_span_id) for found in proven(run)] == [
        (planner, planner.steps[-1].span.span_id)
    ]


def test_a_call_that_fails_after_the_last_word_was_not_covered_up():
    run = after_failure("There are 37 units in stock.", error="timeout")
    asking, call, answering = run.turns[1].steps
    call.span.start_ns = answering.span.end_ns
    run.turns[1].steps = [asking, answering, call]
    assert proven(run) == []
