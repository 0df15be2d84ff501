"""Tables in every Windows code page and in Unicode. The sentences were written for this file."""

import random

import pytest

from tests.data.test_tables import delimited
from whyword import InvalidInput
from whyword.data.tables import Layout, Table

SENTENCES = {
    ("da", "cp1252"): "Maden var kold, og vi ventede længe på regningen|En varm og rørende film|Værelset lå lige ud til vejen|Jeg køber den gerne igen|Skuespillerne gør deres bedste",
    ("it", "cp1252"): "La camera è piccola ma molto pulita|Non ci tornerò mai più|Un film lungo e noioso|La qualità del servizio lascia a desiderare|Il caffè era davvero buono",
    ("de", "cp1252"): "Die Kopfhörer drücken schon nach einer Stunde|Das Frühstück war großartig|Für den Preis völlig in Ordnung",
    ("cs", "cp1250"): "Jídlo bylo výborné a obsluha příjemná|Pokoj byl špinavý a hlučný|Určitě se sem ještě vrátíme",
    ("pl", "cp1250"): "Obsługa była bardzo miła|Pokój był brudny i głośny|Na pewno tu jeszcze wrócę",
    ("ru", "cp1251"): "Очень хороший и добрый фильм|Номер был грязный и шумный|Доставка заняла две недели",
    ("el", "cp1253"): "Το φαγητό ήταν υπέροχο|Το δωμάτιο είχε πολύ θόρυβο|Θα ξαναέρθουμε σίγουρα",
    ("tr", "cp1254"): "Kahvaltı çok güzeldi|Odanın kapısı kırıktı ve değişmedi|Çalışanlar oldukça ilgiliydi",
    ("he", "cp1255"): "האוכל היה מצוין|החדר היה קטן ורועש|בטוח נחזור לכאן שוב",
    ("ar", "cp1256"): "الطعام كان لذيذا جدا|الغرفة صغيرة وغير نظيفة|سأعود إلى هنا مرة أخرى",
    ("lt", "cp1257"): "Maistas buvo labai skanus ir šviežias|Kambarys buvo mažas ir triukšmingas|Būtinai čia dar sugrįšime",
    ("vi", "cp1258"): "Món ăn râ\u0301t ngon|Pho\u0300ng nho\u0309 và ô\u0300n ào|Nhân viên thân thiê\u0323n và chu đáo",
    ("th", "cp874"): "อาหารอร่อยมาก|ห้องเล็กและเสียงดัง|พนักงานบริการดีมาก",
    ("ja", "cp932"): "料理はとてもおいしかったです|部屋は狭くてうるさかった|また泊まりたいと思います",
    ("zh", "cp936"): "这部电影很好看|房间又小又吵|服务员的态度非常好",
    ("ko", "cp949"): "음식이 정말 맛있었어요|방이 좁고 시끄러웠습니다|다음에 또 오고 싶어요",
    ("zh-TW", "cp950"): "這部電影很好看|房間又小又吵|服務員的態度非常好",
}  # fmt: skip
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def texts_of(path, **layout):
    return [(row.fields["text"], row.fault) for row in Table(path, ["text"], Layout(**layout))]


@pytest.mark.parametrize("count", [3, 10, 100])
@pytest.mark.parametrize(("language", "code_page"), SENTENCES)
def test_a_table_is_read_right_or_refused_with_the_flag(tmp_path, language, code_page, count):
    texts = random.Random(count).choices(SENTENCES[language, code_page].split("|"), k=count)
    table, path = delimited([["id", "text"], *enumerate(texts)]), tmp_path / "table.csv"
    expected = [(text, None) for text in texts]
    for encoding in UNICODE:
        path.write_bytes(table.encode(encoding))
        assert texts_of(path) == expected
    path.write_bytes(table.encode(code_page))

    try:
        outcome = texts_of(path)
    except InvalidInput as error:
        outcome = "refused" if "--encoding" in error.message else error

    must_open = language in ("da", "it") and count >= 10
    assert outcome == expected or (outcome == "refused" and not must_open)
    assert texts_of(path, encoding=code_page) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_letters_far_down_a_file_decide_its_encoding(tmp_path, encoding):
    danish = SENTENCES["da", "cp1252"].split("|") * 400
    (tmp_path / "late.txt").write_bytes("\n".join(["Den er fin og god"] * 20_000 + danish).encode(encoding))

    assert [text for text, _ in texts_of(tmp_path / "late.txt")[20_000:]] == danish


def test_one_stray_byte_does_not_garble_a_utf8_file(tmp_path):
    italian, path = SENTENCES["it", "cp1252"].split("|") * 10, tmp_path / "mixed.txt"
    path.write_bytes("\n".join(italian).encode() + b"\ncos\xec cara")

    with pytest.raises(InvalidInput, match="--encoding utf-8"):
        texts_of(path)

    *good, (_, fault) = texts_of(path, encoding="utf-8")
    assert (good, "0xec" in fault) == ([(text, None) for text in italian], True)


@pytest.mark.parametrize("text", ["it\x12s good\x05", "\x1b[32mgood\x1b[0m", "blå\x00", "~{so~} +AGE-", "é", "\x85"])
def test_a_tiny_utf8_file_opens_whatever_it_holds(tmp_path, text):
    (tmp_path / "tiny.csv").write_text(f"id,text\n1,a{text}\n", encoding="utf-8")

    assert texts_of(tmp_path / "tiny.csv") == [(f"a{text}", None)]
