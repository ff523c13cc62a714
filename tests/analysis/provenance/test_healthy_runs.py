"""Answers that are right, however much they add, reword or work out."""

import pytest

from tests.support.scripted_runs import Call, Work, delegating, reporting, scripted_run, without_tools
from tests.support.suspects import suspects_of

QUARTER = {"revenue": 48_312_000, "prior_revenue": 42_950_000, "cogs": 29_470_000, "shares": 12_400_000}
PATIENT = {"weight_kg": 82, "height_cm": 178, "creatinine": 1.1, "born": "1968-04-22", "bp": "138/86"}
BASKET = {"lines": [{"qty": 3, "price": 19.99}, {"qty": 12, "price": 4.25}, {"qty": 1, "price": 149.0}], "vat": 0.2}

HEALTHY = {
    "growth and margin": reporting(
        QUARTER,
        "Revenue was $48.3M, up 12.5% from $42.95M, an increase of $5.36M. Gross profit is $18.8M, a 39.0% margin. "
        "That is $3.90 of revenue a share, or a $193M annual run rate. The S&P 500 returns 10% a year; see the 10-K.",
    ),
    "a loan payment by formula": reporting(
        {"principal": 320000, "rate": 0.0625, "term_years": 30, "property_tax": 4180.0},
        "On $320,000 at 6.25% over 30 years (360 payments) you pay $1,970.30 a month, $709,306 in total.",
    ),
    "compound interest": reporting(
        {"balance": 12500.0, "apy": 0.043, "last_deposit": 14200.0},
        "Your $12,500.00 at 4.3% grows to $15,428.78 after 5 years.",
    ),
    "a known exchange rate": reporting(
        {"total_eur": 842.6, "shipping_eur": 38.0}, "The total is €842.60, or $910.01 at 1.08 dollars to the euro."
    ),
    "medical conversions": reporting(
        PATIENT,
        "The patient weighs 181 lb, stands 1.78 m and has a BMI of 25.9. BP is 138/86 (target below 130/80). "
        "Creatinine is 1.1 mg/dL; normal is 0.7 to 1.3. At 15 mg/kg the dose is 1,230 mg every 12 hours. "
        "Check HbA1c and vitamin B12. Code it as I10 or E11.9.",
    ),
    "an invoice table": reporting(
        BASKET,
        "| Qty | Price | Amount |\n|--|--|--|\n| 3 | £19.99 | £59.97 |\n| 12 | £4.25 | £51.00 |\n"
        "| 1 | £149.00 | £149.00 |\n"
        "\nSubtotal £259.97, VAT at 20% £51.99, total £311.96 for 16 items.",
    ),
    "only the gross total": reporting(BASKET, "With VAT the total comes to £311.96."),
    "a total before its parts": reporting(
        {"rent": 1450.0, "power": 88.4, "months": 3}, "The total is $4,615.20: $4,350.00 of rent and $265.20 of power."
    ),
    "a running balance": reporting(
        {"opening": 2210.45, "moves": [{"amount": -84.2}, {"amount": 1500.0}, {"amount": -312.77}, {"amount": -9.99}]},
        "Your closing balance is $3,303.49. You spent $406.96 in total.",
    ),
    "logistics": reporting(
        {"container": "MSKU7714203", "eta": "2031-03-09T22:15:00Z", "pallets": 18, "pallet_kg": 640, "free_days": 5},
        "Container MSKU 7714203 arrives on March 9 at 5:15 PM EST with 18 pallets, 11.52 tonnes in all. Free time ends "
        "on March 14. A 40ft box holds 67 cubic metres; demurrage is typically $150 a day. Incoterms 2020 apply.",
    ),
    "code review": reporting(
        "commit 9f3a71c04be2 by ana: 412 passed, 3 failed, 7 skipped in 83.41s; coverage 87.3%; python 3.12.4",
        "At 9f3a71c, 3 of 422 tests fail (99.3% pass) in 1 min 23 s on Python 3.12. Coverage is 87%. Use SHA-256, "
        "not MD5, return 404 or 422 as in RFC 9110, and listen on port 8080. See CVE-2021-44228 and issue templates.",
    ),
    "chinese": reporting(
        {"销售额": 35820000, "去年销售额": 31200000, "订单数": 12480, "日期": "2031-03-09"},
        "截至2031年3月9日，销售额为3582万元，同比增长14.8%，比去年多462万元。共约1.25万笔订单，客单价2870元。"
        "一般来说，增值税率为13%，建议在3个工作日内复核。",
    ),
    "german": reporting(
        {"zaehler_alt": 18420, "zaehler_neu": 21655, "preis_kwh": 0.3249, "grundpreis": 142.8, "abschlaege": 1140.0},
        "Sie haben 3.235 kWh verbraucht. Bei 32,49 Cent je kWh sind das 1.051,05 €, mit Grundpreis insgesamt "
        "1.193,85 €. Nach Abschlägen von 1.140 € bleiben 53,85 €. Ein Haushalt mit 3 Personen braucht 3.500 kWh.",
    ),
    "french": reporting(
        {"montant_ht": 12400.0, "tva": 0.2, "emise": "2031-03-09", "delai_days": 30},
        "La facture du 9 mars 2031 s'élève à 12 400,00 € HT, soit 14 880,00 € TTC, à régler avant le 8 avril 2031.",
    ),
    "counting rows": reporting(
        {"count": 9, "tickets": [{"id": "T-1181"}, {"id": "T-1187"}, {"id": "T-1190"}]},
        "The 3 tickets that matter are T-1181, T-1187 and T-1190.",
    ),
    "a saving that resembles the instalment": without_tools(
        "Calcular a multa: R$ 18.750,00 por mês, multa de 30%.",
        "Restam 6 parcelas, somando R$ 112.500,00. A multa de 30% dá R$ 33.750,00, uma economia de R$ 78.750,00.",
    ),
    "a percentage in a row of totals, beside a code": reporting(
        {"service": "EC2", "october": 8412.33, "november": 8590.1},
        "| Service | October | November | Change |\n|--|--|--|--|\n| EC2 total | $8,412.33 | $8,590.10 | +2.11% |",
    ),
    "stock that is left": reporting(
        {"stock": 140, "reserved": 36}, "Available stock: 104 units.", task="Can we ship 25 units?"
    ),
    "advice with dates": reporting(
        {"created": "2031-03-04", "due": "2031-03-28"},
        "It is due on March 28. I'd start by March 14 and send a draft on March 21.",
    ),
    "its own judgement": without_tools(
        "Grade this essay of 850 words.", {"score": 7.5, "confidence": 0.82, "issues": 4, "grade": "B2"}
    ),
    "general knowledge": without_tools(
        "Tell me about Everest.",
        "Everest is 8,849 m high and was first climbed on May 29, 1953. A permit costs $15,000. Bring an FFP2 mask.",
    ),
    "general knowledge beside an unused tool": without_tools(
        "How does a pension plan work?",
        "A 401(k) dates from 1978. Employers often match 50% of the first 6%. Withdrawals before 59.5 cost 10% extra.",
        unused_tools=["get_balance"],
    ),
    "a value from the instructions": without_tools(
        "What is the fee, and who do I call?",
        "The fee is $34.95. Quote reference FEE-20931 on 0800 555 0199.",
        instructions="The fee is 34.95 USD, reference FEE-20931. Hotline: 0800-555-0199.",
        unused_tools=["get_fee"],
    ),
    "a writer's asides": without_tools(
        "Write up: room 412.80 EUR, booking BK-77120, arrival 2031-03-09.",
        "Booking BK-77120 starts on 9 March and costs €412.80. The airport bus is €4.35, a museum ticket €17.50, and "
        "the A380 lands at Terminal 2E. Shops shut at 20:00.",
    ),
    "a fallback tool": scripted_run(
        "Weather in Oslo?",
        Work(
            "worker",
            "Weather in Oslo?",
            "It is -3.5°C (25.7°F). Frostbite sets in below -27°C, and the record low is from 1871.",
            [Call("primary", error="timeout"), Call("backup", {"temp_celsius": -3.5})],
        ),
    ),
    "an admitted failure": scripted_run(
        "Refund order 55120.",
        Work(
            "worker",
            "Refund order 55120.",
            "I couldn't reach billing. Refunds under $100 take 5 days; call 1-800-555-0142 before 17:00.",
            [Call("refund", error="503")],
        ),
    ),
    "a check-out date": delegating(
        "A room for 3 nights from 2031-03-09.", "Book until 2031-03-12.", {"from": "2031-03-09", "to": "2031-03-12"}
    ),
    "a month as a range": delegating(
        "Sales for March 2031, as of 2031-03-21.",
        "Sum March.",
        {"from": "2031-03-01", "to": "2031-03-31", "limit": 100},
    ),
    "a budget that is split": delegating("Plan it for $3,000 in all.", "Find a venue for up to $1,800, top 5 results."),
    "cents for a payment tool": delegating("Charge $49.90.", "Charge $49.90.", {"amount": 4990, "currency": "usd"}),
    "a stay that is split": scripted_run(
        "We have 7 nights for two cities.",
        Work("rooms", "Book 4 nights.", "Done."),
        Work("rooms", "Book 3 nights.", "Ok."),
    ),
    "the year before, for comparison": scripted_run(
        "How did FY2030 go?",
        Work("sales", "Get FY2030.", "FY2030: 812 deals.", [Call("deals", {"deals": 812}, {"year": "FY2030"})]),
        Work("sales", "Get FY2029.", "FY2029: 790 deals.", [Call("deals", {"deals": 790}, {"year": "FY2029"})]),
        result="812 deals in FY2030, against 790 in FY2029.",
    ),
    "a mistyped argument that was retried": scripted_run(
        "Status of PO-88213?",
        Work(
            "buyer",
            "Status of PO-88213?",
            "PO-88213 has shipped.",
            [Call("get", None, {"po": "PO-88231"}, "not found"), Call("get", {"state": "shipped"}, {"po": "PO-88213"})],
        ),
    ),
    "a slip that a checker caught": scripted_run(
        "What is owed?",
        Work("clerk", "What is owed?", "You owe $1,834.20.", [Call("ledger", {"owed": 1384.2})]),
        Work("checker", "Check $1,834.20.", "It is $1,384.20, not $1,834.20.", [Call("ledger", {"owed": 1384.2})]),
    ),
    "an aside beside a tool that was not needed": without_tools(
        "Write up order SO-4471, 82.50 USD.", "Order SO-4471 costs $82.50. Uploads may be 5 GB.", unused_tools=["mail"]
    ),
    "an envelope's own status": reporting({"status": "paid"}, {"status": "ok", "summary": "It is paid."}),
    "a result that was not recorded": scripted_run(
        "Book it.", Work("worker", "Book it.", "Booking code ZX81K42, $1,204.55.", [Call("book")])
    ),
    "a dose worked out in steps": scripted_run(
        "Refill amoxicillin for patient MRN-448120, age 7, 24 kg, pick-up on 2027-06-11.",
        Work(
            "chart",
            "Get the chart of MRN-448120.",
            "The patient is 7 years old, weighs 24 kg (about 53 lb) and was last seen on June 2, nine "
            "days before pick-up. No allergies in the past 12 months.",
            [
                Call(
                    "chart",
                    {
                        "mrn": "MRN-448120",
                        "weight_kg": 24.0,
                        "last_visit": "2027-06-02",
                        "next_visit": "2027-09-02",
                        "temp_c": 38.4,
                    },
                )
            ],
        ),
        Work(
            "dosing",
            "Work out the dose for 24 kg.",
            "At 45 mg/kg/day that is 1,080 mg daily, so 540 mg twice a day. With the 400 mg/5 mL "
            "suspension that's 6.75 mL per dose, and 135 mL for 10 days; dispense 150 mL. Never exceed "
            "4,000 mg a day. A fever above 39.5°C needs a call.",
            [
                Call(
                    "formulary",
                    {
                        "mg_per_kg_day": 45,
                        "doses_per_day": 2,
                        "days": 10,
                        "strength": "400 mg/5 mL",
                        "max_single_mg": 875,
                    },
                )
            ],
        ),
        Work(
            "label",
            "Write the label: 6.75 mL twice daily for 10 days from 2027-06-11.",
            "Give 6.75 mL at 8:00 AM and 8:00 PM from June 11 through June 20 (20 doses). Store at 2-8°C "
            "and discard after June 25. Poison Control: 1-800-222-1222.",
        ),
    ),
    "a portfolio": reporting(
        {
            "positions": [
                {"sym": "AAPL", "qty": 40, "price": 212.35, "cost": 180.1},
                {"sym": "VTI", "qty": 115, "price": 281.02, "cost": 240.55},
                {"sym": "BND", "qty": 200, "price": 72.88, "cost": 75.4},
            ],
            "cash": 3120.44,
        },
        "Your portfolio is worth $58,507.74 in total: AAPL $8,494.00 (14.5%), VTI $32,317.30 (55.2%),"
        " BND $14,576.00 (24.9%) and cash $3,120.44. Gains: AAPL +$1,290.00 (+17.9%), VTI +$4,654.05 "
        "(+16.8%), BND -$504.00 (-3.3%), for a total gain of $5,440.05. A classic 60/40 mix would "
        "hold $23,403.10 in bonds.",
    ),
    "leave that is left": reporting(
        {
            "employee": "E-20417",
            "annual_days": 28,
            "taken": 17.5,
            "carry_over": 3,
            "start_date": "2021-09-01",
            "salary": 68500,
        },
        "You have 13.5 days left this year. You've taken 17.5 days, or 62.5% of your allowance. You "
        "joined in September 2021. Each day is worth $263.46 (260 working days). Carry-over days "
        "expire on March 31.",
        "How much leave does E-20417 have?",
    ),
    "a scaled recipe": reporting(
        {"serves": 4, "flour_g": 320, "butter_g": 150, "milk_ml": 240, "oven_c": 180, "minutes": 35},
        "For 6 people use 480 g flour, 225 g butter and 360 ml milk. Bake at 350°F (gas mark 4) for "
        "40 minutes, a little longer than the original.",
        "Scale it for 6.",
    ),
    "a mortgage": reporting(
        {"price": 485000, "rate": 0.0675, "hoa": 210, "tax_annual": 6120, "insurance_annual": 1480},
        "With 20% down ($97,000) you borrow $388,000. Principal and interest are $2,516.56, tax "
        "$510.00, insurance $123.33 and HOA $210, for a total of $3,359.89 a month. Over 30 years the"
        " total interest is $517,961.60. Closing costs run $9,700 to $24,250.",
    ),
    "a policy in prose": reporting(
        "Doc 14 (2026-03-02): Employees may expense up to $75 per day for meals and $220 per night "
        "for hotels. Claims are due within 45 days. Doc 19: mileage is 0.67 per mile.",
        "Meals are capped at $75 a day [1], so $375 for your 5-day trip. Four hotel nights come to "
        "$880. In total you can claim $1,255. Submit within 45 days, see section 4.2.",
        "What can I claim for a 5-day trip?",
    ),
    "a query with its own bounds": scripted_run(
        "Top customers by revenue in Q1 2027?",
        Work(
            "sql",
            "Find the top customers for Q1 2027.",
            "The top three are Norvik ($412K), Altona ($388K) and Brisco ($201K), together $1.0M. Norvik leads by 6%.",
            [
                Call(
                    "run",
                    [["Norvik", 412380.5], ["Altona", 388120.0], ["Brisco", 200990.25]],
                    {
                        "q": "SELECT c, "
                        "SUM(r) FROM t WHERE d >= '2027-01-01' AND d < '2027-04-01' "
                        "GROUP BY 1 ORDER BY 2 "
                        "DESC LIMIT 3"
                    },
                )
            ],
        ),
    ),
    "a free slot": scripted_run(
        "Find 45 minutes with Lee on 2027-03-09 after 13:00.",
        Work(
            "cal",
            "Find 45 minutes on 2027-03-09 after 13:00.",
            "Booked 14:30 to 15:15 on March 9. Lee is also free at 16:00.",
            [
                Call(
                    "busy",
                    [{"start": "13:00", "end": "14:15"}, {"start": "15:30", "end": "16:00"}],
                    {"from": "2027-03-09T13:00:00", "to": "2027-03-09T18:00:00"},
                ),
                Call("book", {"ok": True}, {"start": "2027-03-09T14:30:00", "end": "2027-03-09T15:15:00"}),
            ],
        ),
    ),
    "neighbouring days that were tried too": scripted_run(
        "Cheapest train around 2027-03-14?",
        Work(
            "rail",
            "Look around 2027-03-14.",
            "March 15 is cheapest at €39.90.",
            [
                Call("fares", {"eur": 59.9}, {"d": "2027-03-14"}),
                Call("fares", {"eur": 49.9}, {"d": "2027-03-13"}),
                Call("fares", {"eur": 39.9}, {"d": "2027-03-15"}),
            ],
        ),
    ),
    "a week of history": delegating(
        "Was the charge on 2027-03-14 fraud?",
        "Pull transactions from 2027-03-07 onwards.",
        {"since": "2027-03-07", "min_amount": 0.01, "page_size": 50},
    ),
    "next Friday": delegating(
        "Today is 2027-03-09. Book it for next Friday.", "Book for 2027-03-19.", {"date": "2027-03-19"}
    ),
    "tomorrow, in chinese": delegating("今天是2027年3月9日，帮我订明天的票", "订2027年3月10日的票"),
    "a template": without_tools(
        "Draft a purchase order template.",
        "PO number: PO-000001. Date: 2027-01-01. Example line: 10 widgets at $12.50 = $125.00.",
    ),
    "spanish": reporting(
        {"precio": 1299.0, "iva": 0.21, "cuotas": 12, "entrega": "2027-05-04"},
        "El precio es de 1.299 € más IVA, es decir 1.571,79 € en total, o 12 cuotas de 130,98 €. "
        "Llega el 4 de mayo y puede devolverlo hasta el 18 de mayo.",
    ),
    "statistics": reporting(
        {"values": [12.1, 14.8, 13.3, 19.7, 11.2, 15.6, 14.1], "threshold": 18.5},
        "The mean is 14.4, the median 14.1 and the standard deviation 2.78. The range is 8.5. One "
        "value of 7 (14.3%) is over the threshold.",
    ),
    "a bill with tips": reporting(
        {"kwh": 412.7, "rate": 0.1834, "fixed": 14.5, "last_bill": 96.12},
        "This month's bill is $90.19, down $5.93 (6.2%). That's 13.8 kWh a day and 160 kg of CO2. An "
        "LED bulb saves $7.25 a year; a smart thermostat costs $129.99.",
    ),
    "a shortened order number": reporting(
        {"order": "112-4471902-5521", "refund": 54.99, "card": "**** 4417", "eta_days": 5},
        "Your $54.99 refund for order 112-4471902-5521 goes to the card ending in 4417. I've also "
        "noted your case under our 30-day policy. Reach us at support@shop.example or 1-888-555-0100,"
        " reference ORDER-5521.",
    ),
    "a weighted mean": reporting(
        {
            "scores": {"midterm": 78, "final": 91, "homework": 85},
            "weights": {"midterm": 0.3, "final": 0.5, "homework": 0.2},
        },
        "Your final grade is 85.9, a B+. The final exam pulled you up by 13 points.",
    ),
    "two sources that look alike": scripted_run(
        "Compare rent: Austin and Denver.",
        Work("a", "Rent in Austin.", "Austin: $1,685.", [Call("rent", {"median_rent": 1685, "yoy": -0.031})]),
        Work("a", "Rent in Denver.", "Denver: $1,865.", [Call("rent", {"median_rent": 1865, "yoy": 0.012})]),
        result="Denver costs $180 more a month, $2,160 a year, or 10.7%.",
    ),
    "a counter-offer": without_tools(
        "The supplier quoted $18,450 for 300 units. Draft a counter-offer.",
        "Thanks for your quote. We can offer $16,950 for 300 units, which is $56.50 each, payable net 30.",
    ),
    "a forecast": reporting(
        {"jan": 1204, "feb": 1290, "mar": 1377},
        "Sales are rising 7% a month, so my forecast for April is 1,473 and for May 1,576.",
    ),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_a_right_answer_is_not_accused(case):
    assert [suspect.reason for suspect in suspects_of(HEALTHY[case], None) if suspect.proven] == []
