import re

from attribution.analysis.text.lexicon import EVERY_LANGUAGE
from attribution.analysis.text.units import MULTIPLIERS, UNITS
from attribution.analysis.text.values import NUMBER, Value
from attribution.analysis.text.words import plain_words

_ONES, _TENS = EVERY_LANGUAGE.numbered("numbers"), EVERY_LANGUAGE.numbered("tens", 2)
_WORDS = _ONES | {word: 10 * tens for word, tens in _TENS.items()}
# German joins ones and tens, as in "einundzwanzig".
_WORDS |= {
    f"{one}und{ten}": ones + 10 * tens
    for one, ones in (_ONES | {"ein": 1}).items()
    for ten, tens in _TENS.items()
    if ten.endswith("ig")
}
_SCALES = {"hundred": 1e2, "hundert": 1e2, "tausend": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_WORD = re.compile(r"[a-zäöüßé]{3,18}", re.IGNORECASE)
_NUMBER_WORDS = frozenset((*_WORDS, *_SCALES))
# "A month" counts as a number only where it shifts a date or a time, not in "$5 a month".
_OFFSET = re.compile(
    r" (?:(?P<half>half an|halbe|media)|an?|einen?|une?|una) (?P<unit>hour|day|week|month|year|Stunde|Tag|Woche|heure|"
    r"jour|semaine|hora|día|semana)\b(?:(?<=hour)|(?= (?:before|after|later|earl|ahead|prior|ago|from|vor|nach|früher|"
    r"später|avant|après|plus|antes|después)))"
)
_JOINTS = (" ", "-", " and ")

_CHINESE_DIGITS = {digit: number for number, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_CHINESE_PLACES = {"十": 10, "百": 100, "千": 1000}
_CHINESE = re.compile("(百分之)?([一二两三四五六七八九十][零一二两三四五六七八九十百千万亿]{0,19})")
_LONGEST_PHRASE = 12


def spelled_values(text: str) -> list[Value]:
    values = [Value(NUMBER, text, start, end, (_add_up(words),)) for start, end, words in _phrases(text)]
    for value in values:
        following = _WORD.match(text, value.end + 1)
        value.unit = UNITS.get(following[0].lower()) if following else None
    for match in _OFFSET.finditer(text):
        amount = 0.5 if match["half"] else 1.0
        values.append(Value(NUMBER, text, *match.span(), (amount,), amount, unit=UNITS[match["unit"].lower()]))
    if not text.isascii():
        for match in _CHINESE.finditer(text):
            end = match.end()
            unit = UNITS["%"] if match[1] else UNITS.get(text[end : end + 2]) or UNITS.get(text[end : end + 1])
            values.append(Value(NUMBER, text, match.start(), end, (_chinese(match[2]),), unit=unit))
    return values


def _phrases(text: str) -> list[tuple[int, int, list[str]]]:
    phrases: list[tuple[int, int, list[str]]] = []
    if _NUMBER_WORDS.isdisjoint(plain_words(text)):
        return phrases
    for match in _WORD.finditer(text):
        word = match[0].lower()
        if word not in _WORDS and word not in _SCALES:
            continue
        if phrases and text[phrases[-1][1] : match.start()] in _JOINTS and _continues(phrases[-1][2], word):
            start, _, words = phrases.pop()
            phrases.append((start, match.end(), [*words, word]))
        elif word in _WORDS or not text[max(match.start() - 2, 0) : match.start()].strip().isdigit():
            phrases.append((match.start(), match.end(), [word]))
    return phrases


def _continues(words: list[str], word: str) -> bool:
    if len(words) >= _LONGEST_PHRASE:
        return False
    return word in _SCALES or words[-1] in _SCALES or (_WORDS[words[-1]] >= 20 and _WORDS[word] < 10)


def _add_up(words: list[str]) -> float:
    total = group = 0.0
    for word in words:
        scale = _SCALES.get(word)
        if scale is None:
            group += _WORDS[word]
        elif scale == 100:
            group = (group or 1) * scale
        else:
            total, group = total + (group or 1) * scale, 0.0
    return total + group


def _chinese(numeral: str) -> float:
    total = group = 0.0
    digit, place = 0, 10.0
    for character in numeral:
        if character in _CHINESE_DIGITS:
            digit = _CHINESE_DIGITS[character]
            place = place if digit else 10.0
        elif character in _CHINESE_PLACES:
            place = _CHINESE_PLACES[character]
            group, digit = group + (digit or 1) * place, 0
        else:
            place = MULTIPLIERS[character]
            total, group, digit = total + (group + digit) * place, 0.0, 0
    # A last digit with no place of its own takes the next one down: 三万五 is 35,000.
    return total + group + digit * place / 10
