// Texts to try. A test holds the shipped models to the right answer for each.

/** Each weighs praise against blame. */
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
      en: "A beautiful film, but the ending is disappointing.",
      da: "En smuk film, men slutningen er skuffende.",
      it: "Un bel film, ma il finale è deludente.",
    },
  },
];

export const QUERY_AND_PASSAGE = {
  text: "How many people live in Berlin?",
  text_pair: "Berlin has 3.5 million inhabitants, and is known for its museums.",
};

const LANGUAGES = new Map(EXAMPLES.flatMap(({ texts }) => Object.entries(texts).map(([tag, text]) => [text, tag])));

/** The language of an example's text, or else "". */
export const languageOf = (text) => LANGUAGES.get(text) ?? "";

export const QUESTIONS = {
  English: { question: "Where do you go to catch a plane?", options: ["bakery", "airport", "forest", "library"] },
  Dansk: { question: "Hvor går man hen for at låne en bog?", options: ["bageri", "strand", "bibliotek", "lufthavn"] },
  Italiano: { question: "Dove si prepara la cena?", options: ["cucina", "spiaggia", "foresta", "biblioteca"] },
  中文: { question: "生病的时候，人们会去哪里？", options: ["机场", "海滩", "图书馆", "医院"] },
};

export const STATEMENTS = {
  English: { statements: ["You can drink stones.", "You can drink water.", "You can drive water."] },
  Dansk: { statements: ["Vi spiser sten til morgenmad.", "Vi læser brød til morgenmad.", "Vi spiser brød til morgenmad."] },
  العربية: { statements: ["تشرق الشمس في الصباح.", "تشرق الشمس في المطبخ.", "تشرق الطاولة في الصباح."] },
  中文: { statements: ["鱼在天上飞。", "鸟在天上飞。", "鸟在书里飞。"] },
};
