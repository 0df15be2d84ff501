"""Made-up texts of many kinds, on which an int8 model is tuned and tried. A user needs to bring none."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from whyword.text.masking import delete
from whyword.text.words import Passage, split_words

FOR_TUNING = (
    "The soup was cold, the waiter was rude, and we will not be coming back.",
    "A tender, clever story that earns every one of its tears.",
    "Shares fell 4% on Tuesday after the bank cut its forecast for 2019.",
    "How do I reset my password if I no longer have that phone?",
    "honestly cant believe they won that game lol what a joke!!!",
    "It isn't perfect, but for the price you could do a lot worse.",
    "The committee met in March and agreed to postpone the vote.",
    "Patients who took the drug reported headaches and mild nausea.",
    "Die Lieferung kam pünktlich, aber der Akku hält kaum einen Tag.",
    "Una novela preciosa, aunque el final me dejó bastante frío.",
    "Le personnel est charmant et la chambre donne sur la mer.",
    "Toget var forsinket igen, og ingen kunne fortælle os hvorfor.",
    "Non è un capolavoro, ma gli attori sono davvero bravi.",
    "Это худшая покупка в моей жизни, не тратьте деньги.",
    "这家店的服务很周到，菜也很好吃。",
    "الطقس جميل اليوم ولكن الطريق مزدحم جدا.",
)
FOR_TRIAL = (
    "Two hours of noise and not a single joke that lands.",
    "I love this little camera, even if the menus take some getting used to.",
    "The plot is thin, yet the cast is so good that you hardly mind.",
    "Police closed the bridge after a lorry overturned on Friday night.",
    "You have won a prize! Reply YES today to claim your $500.",
    "Why was I charged twice for the same order?",
    "Not bad at all, though I doubt that I would watch it again.",
    "The new rules apply to firms with more than 250 employees.",
    "Ein wunderbarer Film, der leider etwas zu lang geraten ist.",
    "El hotel estaba sucio y nadie nos pidió disculpas.",
    "On s'ennuie un peu au début, puis on ne peut plus le lâcher.",
    "Bogen er hverken sjov eller spændende, men den er flot skrevet.",
    "Ottimo prodotto, peccato per la spedizione lentissima.",
    "Gostei muito do atendimento, voltarei com certeza.",
    "音は良いけれど、すぐに壊れてしまいました。",
    "खाना बहुत स्वादिष्ट था लेकिन दाम ज़्यादा थे।",
)


def with_deletions(texts: Sequence[str], *, variants: int) -> list[Passage]:
    """Each text, and variants with ever fewer of its words, as a masking method makes them. Always the same ones."""
    random = np.random.default_rng(0)
    passages: list[Passage] = []
    for text in texts:
        words = split_words([text])
        for variant in range(variants):
            absent_share = variant / variants
            is_absent = random.random(len(words)) < absent_share
            passages.append(delete((text,), list(compress(words, is_absent))))
    return passages
