"""What the simulated users ask: a mix of methods, languages and lengths. The texts were written for this file."""

import random
import secrets
from collections.abc import Collection, Iterator

from whyword.schema import ExplainRequest, PredictRequest, parse

# These three give each choice its share of the requests, in percent.
METHODS = {"predict": 50, "auto": 20, "lrp": 15, "shap": 5, "shapley": 5, "lime": 5}
LENGTHS = {"phrase": 30, "sentence": 55, "paragraph": 15}
LANGUAGES = {"en": 35, "da": 15, "it": 15, "de": 10, "es": 10, "zh": 5, "hi": 5, "ar": 5}
RATIONALE_SHARE = 0.25
TEXTS_IN_A_PARAGRAPH = 5
SAMPLING_METHODS = ("shap", "lime", "shapley")
"""These explain a paragraph by its sentences."""

PHRASES = {
    "en": ["Surprisingly good value.", "Broke after two days 😡", "Not my kind of film."],
    "da": ["En varm, sjov film.", "Alt for dyrt og kedeligt."],
    "it": ["Servizio lento e scortese.", "Una bella sorpresa!"],
    "de": ["Das Essen war furchtbar.", "Schnell geliefert, gerne wieder."],
    "es": ["No lo recomiendo.", "Una historia preciosa."],
    "zh": ["质量很好，值得买。", "服务太差了。"],
    "hi": ["खाना बहुत स्वादिष्ट था।", "पैसे की बर्बादी।"],
    "ar": ["فيلم رائع حقا.", "الخدمة سيئة جدا."],
}
SENTENCES = {
    "en": [
        "The first hour drags badly, but the ending is so moving that I forgave it.",
        "Support answered within minutes and sent a new charger without asking for the receipt.",
        "Our room smelled of damp, and nobody at the desk seemed to care.",
        "I wanted to love this book, yet the characters never came to life.",
    ],
    "da": [
        "Skuespillerne gør deres bedste, men historien er tynd og alt for lang.",
        "Pakken kom en dag før tid, og jakken passer helt perfekt.",
        "Vi ventede en time på maden, og så var den kold.",
    ],
    "it": [
        "La trama è prevedibile, ma la fotografia e la musica sono davvero splendide.",
        "Dopo una settimana la batteria dura meno di due ore, che delusione.",
        "Il personale è stato gentile e la colazione era fresca e abbondante.",
    ],
    "de": [
        "Die Kopfhörer klingen hervorragend, drücken aber schon nach einer halben Stunde.",
        "Der Zug hatte wieder Verspätung, und niemand konnte uns weiterhelfen.",
        "Selten habe ich im Kino so viel gelacht wie gestern Abend.",
    ],
    "es": [
        "El hotel está muy bien situado, aunque el ruido no nos dejó dormir.",
        "Me devolvieron el dinero enseguida y fueron muy amables en todo momento.",
        "La segunda temporada repite los mismos chistes y pierde toda la gracia.",
    ],
    "zh": [
        "这部电影的画面很美，但是故事太拖沓了。",
        "快递第二天就到了，包装也很仔细。",
        "手机用了不到一个月，屏幕就坏了。",
    ],
    "hi": [
        "कहानी कमज़ोर है, लेकिन कलाकारों ने बहुत अच्छा काम किया है।",
        "सामान देर से आया और डिब्बा भी टूटा हुआ था।",
        "कमरा साफ़ था और कर्मचारी बहुत विनम्र थे।",
    ],
    "ar": [
        "القصة مملة في البداية لكن النهاية كانت مؤثرة جدا.",
        "وصل الطلب متأخرا وكان الطعام باردا.",
        "الفندق نظيف والموظفون لطفاء والموقع ممتاز.",
    ],
}


def requests(seed: int, wanted: Collection[str]) -> Iterator[tuple[str, PredictRequest | ExplainRequest]]:
    """Endless requests, each with its method, which is among the `wanted` ones.

    `seed` fixes the mix. Each request also has something of its own, so that the reply cache never answers it.
    """
    chance = random.Random(seed)
    methods = {name: weight for name, weight in METHODS.items() if name in wanted}
    while True:
        method = _draw(chance, methods)
        length = _draw(chance, LENGTHS)
        text = _draw_text(chance, length, language=_draw(chance, LANGUAGES))
        if method == "predict":
            yield method, PredictRequest(texts=[f"{text} #{secrets.randbelow(10**6)}"])
            continue
        is_by_sentence = length == "paragraph" and method in SAMPLING_METHODS
        fields = {
            "text": text,
            "method": method,
            "seed": secrets.randbits(32),
            "unit": "sentence" if is_by_sentence else "word",
            "rationale": {"span": [0], "rank": [0]} if chance.random() < RATIONALE_SHARE else None,
        }
        yield method, parse(ExplainRequest, fields)


def _draw_text(chance: random.Random, length: str, *, language: str) -> str:
    if length == "phrase":
        return chance.choice(PHRASES[language])
    if length == "sentence":
        return chance.choice(SENTENCES[language])
    return " ".join(chance.sample(SENTENCES[language] + PHRASES[language], TEXTS_IN_A_PARAGRAPH))


def _draw(chance: random.Random, weights: dict[str, int]) -> str:
    (choice,) = chance.choices(list(weights), list(weights.values()))
    return choice
