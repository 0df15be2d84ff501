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

export const QUERY_AND_PASSAGE = {
  query: "How many people live in Berlin?",
  passage: "Berlin has 3.5 million inhabitants, and is known for its museums.",
};

const LANGUAGES = new Map(EXAMPLES.flatMap(({ texts }) => Object.entries(texts).map(([tag, text]) => [text, tag])));

/** The language of an example's text, or else "". */
export const languageOf = (text) => LANGUAGES.get(text) ?? "";

export const QUESTIONS = {
  English: { question: "Where would you keep milk so that it stays cold?", options: ["refrigerator", "oven", "bookshelf", "garden"] },
  Dansk: { question: "Hvor går man hen for at låne en bog?", options: ["bibliotek", "bageri", "strand", "lufthavn"] },
  Italiano: { question: "Che cosa usi per tagliare il pane?", options: ["un coltello", "un cuscino", "una matita", "una sedia"] },
  中文: { question: "下雨的时候，人们出门会带什么？", options: ["雨伞", "枕头", "钢琴", "冰箱"] },
};

export const STATEMENTS = {
  English: { statements: ["You can drink water.", "You can drink stones.", "You can drive water."] },
  Dansk: { statements: ["Fisk lever i vand.", "Fisk lever i træer.", "Fisk lever i biler."] },
  العربية: { statements: ["تشرق الشمس في الصباح.", "تشرق الشمس في المطبخ.", "تشرق الطاولة في الصباح."] },
  中文: { statements: ["鸟在天上飞。", "鱼在天上飞。", "鸟在书里飞。"] },
};
