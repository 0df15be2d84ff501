// Texts to try. Each weighs praise against blame.

export const EXAMPLES = [
  { name: "English", texts: { en: "A messy story, saved by brilliant acting and gorgeous music." } },
  { name: "Dansk", texts: { da: "Smukke billeder, men historien er kedelig og alt for lang." } },
  { name: "Italiano", texts: { it: "Un inizio lento, ma il finale è davvero splendido." } },
  { name: "العربية", texts: { ar: "الفندق جميل، لكن الخدمة كانت سيئة وبطيئة جدًا." } },
  { name: "हिन्दी", texts: { hi: "कहानी धीमी है, लेकिन संगीत बहुत शानदार है।" } },
  { name: "中文", texts: { zh: "虽然开头有点慢，但是这部电影非常精彩。" } },
  { name: "ไทย", texts: { th: "ร้านสวยแต่อาหารไม่อร่อยและบริการแย่มาก" } },
  { name: "Emoji", texts: { en: "Long queue 😩 but the whole family 👨‍👩‍👧‍👦 loved it 👍🏽" } },
  {
    name: "One sentence, three languages",
    texts: {
      en: "A beautiful film with a disappointing ending.",
      da: "En smuk film med en skuffende slutning.",
      it: "Un bel film con un finale deludente.",
    },
  },
];

const LANGUAGES = new Map(EXAMPLES.flatMap(({ texts }) => Object.entries(texts).map(([tag, text]) => [text, tag])));

/** The language of an example's text, or else "". */
export const languageOf = (text) => LANGUAGES.get(text) ?? "";
