"""The same reports with hundreds of different figures, since chance matches depend on the digits."""

import random

from tests.support.scripted_runs import Call, Work, reporting, scripted_run
from tests.support.suspects import suspects_of

TRIALS = 60


def cents(rng, low, high):
    return round(rng.uniform(low, high), 2)


def invoice(rng, misread):
    rows = [{"qty": rng.randint(2, 30), "price": cents(rng, 11, 400)} for _ in range(rng.randint(2, 6))]
    tax, shipping = rng.choice([0.07, 0.19, 0.0825]), cents(rng, 5, 40)
    read = [rows[0] | {"price": misread(rows[0]["price"])}, *rows[1:]]
    net = sum(row["qty"] * row["price"] for row in read)
    lines = "".join(f"- {row['qty']} at ${row['price']:.2f}: ${row['qty'] * row['price']:,.2f}\n" for row in read)
    answer = (
        f"{lines}Subtotal ${net:,.2f}, tax ${net * tax:,.2f}, shipping ${shipping:.2f}. "
        f"The total is ${net * (1 + tax) + shipping:,.2f}. Returns are free for 30 days."
    )
    return reporting({"rows": rows, "tax_rate": tax, "shipping": shipping}, answer)


def payslip(rng, misread):
    gross, rate, pension = cents(rng, 2500, 9000), rng.choice([0.18, 0.22, 0.31]), cents(rng, 90, 400)
    read = misread(gross)
    net = read * (1 - rate) - pension
    answer = (
        f"Gross pay is ${read:,.2f} a month, ${read * 12:,.0f} a year. Tax takes ${read * rate:,.2f} and the pension "
        f"${pension:.2f}, leaving net pay of ${net:,.2f}, or {net / read:.1%}. That is about ${net / 4.33:,.0f} a week."
    )
    return reporting({"gross_pay": gross, "tax_rate": rate, "pension": pension, "holiday_days": 28}, answer)


def traffic(rng, misread):
    visits, before, orders = rng.randint(12_000, 90_000), rng.randint(12_000, 90_000), rng.randint(200, 900)
    read = int(misread(visits))
    answer = (
        f"We had {read:,} visits, a change of {read / before - 1:+.1%} ({read - before:+,} visits). Conversion was "
        f"{orders / read:.2%} and there were {read / 7:,.0f} visits a day. A good rate is 2.5%."
    )
    return reporting({"visits": visits, "visits_last_week": before, "orders": orders}, answer)


def event_budget(rng, misread):
    hall, head, guests, band = cents(rng, 900, 4000), cents(rng, 20, 90), rng.randint(20, 200), rng.randint(5, 30) * 50
    read, food = misread(hall), head * guests
    total = read + food + band
    return scripted_run(
        f"Plan a dinner for {guests} guests.",
        Work("venue", "Find a hall.", f"The hall is ${read:,.2f}.", [Call("halls", {"usd": hall, "deposit": 250})]),
        Work("food", f"Feed {guests}.", f"Catering comes to ${food:,.2f}.", [Call("menus", {"per_head_usd": head})]),
        Work("music", "Find a band.", f"The band asks ${band:,}.", [Call("bands", f"Fee {band} USD for 3 hours")]),
        result=f"The total is ${total:,.2f}, or ${total / guests:.2f} a guest. With 10% to spare, ${total * 1.1:,.0f}.",
    )


def freight(rng, misread):
    km, rate, fuel, toll = rng.randint(1200, 2900), cents(rng, 1, 3), rng.randint(8, 25), cents(rng, 40, 200)
    read = int(misread(km))
    base = read * rate
    answer = (
        f"The route is {read:,} km ({read / 1.609344:,.0f} miles). Haulage is €{base:,.2f}, the fuel surcharge "
        f"€{base * fuel / 100:,.2f} and tolls €{toll:.2f}: €{base * (1 + fuel / 100) + toll:,.2f} in total."
    )
    return reporting({"distance_km": km, "eur_per_km": rate, "fuel_surcharge_pct": fuel, "toll_eur": toll}, answer)


REPORTS = [invoice, payslip, traffic, event_budget, freight]


def swap_digits(number):
    digits = f"{number:.2f}"
    at = next((at for at in (0, 1, 2) if digits[at + 1] not in (digits[at], "0", ".") and digits[at] != "."), None)
    return number * 10 if at is None else float(digits[:at] + digits[at + 1] + digits[at] + digits[at + 2 :])


MISREADINGS = {"swapped": swap_digits, "tenfold": lambda number: number * 10}


def accused(report, misread):
    runs = (report(random.Random(seed), misread) for seed in range(TRIALS))
    return [[suspect for suspect in suspects_of(run, None) if suspect.proven] for run in runs]
