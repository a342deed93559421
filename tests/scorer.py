"""Scores rows from `sgd export --to json`. It follows docs/export-json.md, and uses nothing of sgd's."""

import math
import re
import string
import unicodedata
from bisect import bisect_right
from datetime import UTC, datetime, timedelta

GAP = math.nan
ALONE = "!?$\xa2-\xa5\u2080-\u2fff\u3040-\u9fff\U00010000-\U0010ffff"
BETWEEN = r"\x00-/:-@\[-`{-\xbf" + "\u2000-\u207f\u3000-\u303f\ufe00-\uffff"
WORD = re.compile(f"[{ALONE}]|[^{ALONE}{BETWEEN}]+")


def answer(model, row):
    """The prediction, the probabilities and the scores of a row, which is a dict. None is a missing value."""
    assert model["version"] == 1
    scores = [
        start + sum(value(term["adds"], model, row, k) for term in model["terms"])
        for k, start in enumerate(model["intercept"])
    ]
    classes, link = model["classes"], model["link"]
    if any(map(math.isnan, scores)):
        return None, [], scores
    if not classes:
        return exp(scores[0]) if link == "log" else scores[0], [], scores
    label = classes[scores[0] > model["cut"] if len(classes) == 2 else scores.index(max(scores))]
    if link == "identity":
        return label, [], scores
    own = [s * slope + shift for s, (slope, shift) in zip(scores, model["calibration"], strict=False)] or scores
    own = [-own[0], own[0]] if len(classes) == 2 else own
    shares = [
        {"logistic": 1 / (1 + exp(-s)), "softmax": exp(s - max(own)), "clipped": clip((s + 1) / 2, 0, 1)}[link]
        for s in own
    ]
    return label, [share / sum(shares) if sum(shares) else 1 / len(shares) for share in shares], scores


def value(node, model, row, k):
    if not isinstance(node, dict):
        return node[k] if isinstance(node, list) else node
    if "column" in node:
        return cell(node, model, row[node["column"]])
    weights = node.get("weights", [None])
    w = weights[k if len(weights) > 1 else 0]
    match node["op"], [value(each, model, row, k) for each in node["args"]]:
        case "fill", [a, b]:
            return b if a != a else a
        case "month" | "weekday" | "hour" as part, [time]:
            if time != time:
                return -1
            when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)
            return {"month": when.month - 1, "weekday": when.weekday(), "hour": when.hour}[part]
        case "steps", [a]:
            return 0 if a != a else w[bisect_right(node["edges"], a)]
        case _, args if any(each != each for each in args):
            return GAP
        case "line", [a]:
            knots, i = node["knots"], bisect_right(node["knots"], a) - 1
            inside = 0 <= i < len(knots) - 1
            return table(w, [i + (a - knots[i]) / (knots[i + 1] - knots[i]) if inside else max(i, 0)])
        case "table", positions:
            return table(w, positions)
        case "lookup", [key]:
            return sum(
                weight(node, w, each) * amount for each, amount in (key if isinstance(key, list) else [(key, 1)])
            )
        case op, args:
            return FUNCTIONS[op](*args)


def cell(node, model, given):
    if node["op"] == "sparse":
        return given
    if node["op"] == "time":
        return GAP if given is None else given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    if node["op"] == "number":
        return GAP if given is None or given in model["gap_numbers"] else float(given)
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    text = "" if given is None else str(given).lower() if isinstance(given, bool) else str(given)
    text = text.strip()
    if re.search("[\u1100-\u11ff\xa0]", text) or any(unicodedata.category(each)[0] == "M" for each in text):
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    number = float(text.replace(",", ".")) if re.fullmatch("[-+]?[0-9]+([.,][0-9]*)?", text) else None
    if text in model["gap_texts"] or number in model["gap_numbers"]:
        return ""
    return text.removesuffix(".0") if node.get("numbered") else text


def table(w, positions):
    if not positions:
        return w
    (i, f), rest = divmod(positions[0], 1), positions[1:]
    return (1 - f) * table(w[int(i)], rest) + (f * table(w[int(i) + 1], rest) if f else 0)


def weight(node, w, key):
    keys = node["keys"]
    if key in keys:
        return w[keys.index(key)]
    if "fold" in node:
        fold = str.maketrans(dict(zip(string.ascii_uppercase, string.ascii_lowercase, strict=True)) | node["fold"])
        alike = [i for i, each in enumerate(keys) if each.translate(fold) == key.translate(fold)]
        if len(alike) == 1:
            return w[alike[0]]
    return w[len(keys) + (hashed(key.encode()) >> 32) % node["buckets"]] if "buckets" in node else 0


def hashed(key):
    state = (len(key) + 1) * 0x9E3779B97F4A7C15 % 2**64
    for at in range(0, len(key), 8):
        state ^= int.from_bytes(key[at : at + 8], "little")
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    return state


def words(text, n):
    found = WORD.findall("".join(each.lower()[0] for each in text))
    found = ["0" * len(word) if re.fullmatch("[0-9]{5,}", word) else word for word in found]
    keys = [" ".join(found[at : at + size]) for size in range(1, n + 1) for at in range(len(found) - size + 1)]
    return [(key, 4 / math.sqrt(16 + len(keys))) for key in keys]


def clip(a, low, high):
    return min(max(a, low), high)


def exp(a):
    return math.exp(clip(a, -700, 700))


FUNCTIONS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "log": math.log,
    "clip": clip,
    "within": lambda a, low, high: a if low <= a <= high else GAP,
    "days": lambda time: time / 86400,
    "join": lambda *texts: "".join(texts),
    "words": words,
}
