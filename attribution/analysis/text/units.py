"""Currencies, measures and multipliers, by the ways people and tools write them."""

from typing import NamedTuple

MONEY, PERCENT, TIME, TEMPERATURE = "money", "percent", "time", "temperature"


class Unit(NamedTuple):
    dimension: str
    name: str
    factor: float = 1.0  # In the dimension's base unit. Currencies have no fixed rate.


def _spellings(dimension: str, table: dict[str, float]) -> dict[str, Unit]:
    return {word: Unit(dimension, words.split()[0], size) for words, size in table.items() for word in words.split()}


# A sign that several currencies share stands for all of them.
_CURRENCIES = (
    "$ usd us$ dollar dollars dólares cad aud nzd sgd hkd mxn ars clp peso pesos 美元",
    "€ eur euro euros 欧元",
    "£ gbp 英镑",
    "¥ ￥ cny rmb jpy yuan yen 元 块 円 日元 人民币",
    "₹ inr rupees",
    "₩ krw",
    "kr sek nok dkk",
    "pln zł",
    "chf",
    "brl",
    "czk",
    "zar",
    "aed",
)
UNITS = {
    **_spellings(MONEY, dict.fromkeys(_CURRENCIES, 1.0)),
    **_spellings(PERCENT, {"% percent pct percentage prozent pourcent pp": 0.01, "bps bp": 0.0001, "‰": 0.001}),
    **_spellings(
        "mass",
        {
            "mcg µg μg ug micrograms 微克": 1e-6,
            "mg milligrams 毫克": 1e-3,
            "g gram grams gramm 克": 1,
            "kg kgs kilo kilos kilograms kilogramm 公斤 千克": 1e3,
            "t ton tons tonne tonnes tonnen 吨": 1e6,
            "lb lbs pounds": 453.59237,
            "oz ounces": 28.349523,
        },
    ),
    **_spellings(
        "length",
        {
            "mm 毫米": 1e-3,
            "cm 厘米": 1e-2,
            "m meter meters metres mètres metros 米": 1,
            "km kmh kph kilometer kilometers kilometres kilomètres kilómetros 公里 千米": 1e3,
            "inch inches": 0.0254,
            "ft feet": 0.3048,
            "mi mile miles mph meilen": 1609.344,
        },
    ),
    **_spellings("volume", {"ml 毫升": 1e-3, "l liter liters litre litres litros 升": 1, "gal gallons": 3.785412}),
    **_spellings("energy", {"wh": 1, "kwh": 1e3, "mwh": 1e6, "gwh": 1e9}),
    **_spellings("power", {"w watt watts": 1, "kw kwp": 1e3, "mw": 1e6}),
    **_spellings("data", {"bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "mib": 2**20, "gib": 2**30}),
    **_spellings(TEMPERATURE, {"°c ℃ celsius": 1, "°f ℉ fahrenheit": 1}),
    **_spellings(
        TIME,
        {
            "ms milliseconds millis 毫秒": 1e-3,
            "s sec secs second seconds sekunden secondes segundos 秒": 1,
            "min mins minute minutes minuten minutos 分钟": 60,
            "h hr hrs hour hours stunde stunden heure heures hora horas ora ore uur 小时 時間": 3600,
            "day days tag tage tagen werktage werktagen jour jours día días dia dias giorno giorni dagen "
            "天 日間 営業日 工作日 个工作日 "
            "night nights nacht nächte nuit nuits noche noches 晚": 86400,
            "week weeks woche wochen semaine semaines semana semanas settimana settimane weken 周 週間": 604800,
            "month months monat monate monaten mois mes meses mês mese mesi maanden 个月": 2629800,
            "year years jahr jahre jahren ans año años ano anos anno anni jaar 年": 31557600,
        },
    ),
}
# Case matters for single letters: 5M is five million and 5m five metres.
MULTIPLIERS = {
    word: size
    for words, size in {
        "k K thousand Tsd Tausend mil mila mille 千": 1e3,
        "万 萬": 1e4,
        "lakh": 1e5,
        "M MM mn million millions Million Millionen Mio millón millones milioni milhões 百万": 1e6,
        "crore 千万": 1e7,
        "亿 億": 1e8,
        "B bn billion Billion Mrd Milliarde Milliarden milliard milliards Md": 1e9,
        "trillion tn 万亿": 1e12,
    }.items()
    for word in words.split()
}


def convert(amount: float, source: Unit, target: Unit) -> float | None:
    """None where the two units have no fixed relation."""
    if source.dimension != target.dimension or source.dimension == MONEY:
        return None
    if source.dimension == TEMPERATURE and source != target:
        return amount * 1.8 + 32 if source.name == "°c" else (amount - 32) / 1.8
    return amount * source.factor / target.factor
