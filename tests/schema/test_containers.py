"""Data frames, series, dicts and lone texts, given to a model and to the clients."""

import asyncio

import numpy as np
import pandas
import pyarrow
import pytest

import whyword
from whyword_client import AsyncClient, Client

TEXTS = ["a warm film", "the plot is dull"]
FRAME = pandas.DataFrame({"id": [7, 8], "text": TEXTS, "label": [1, 0]}, index=[5, 3])
CONTAINERS = {
    "frame": (FRAME, TEXTS),
    "one column": (pandas.DataFrame({"review": TEXTS}), TEXTS),
    "series": (FRAME["text"], TEXTS),
    "row": (FRAME[["text"]].iloc[0], TEXTS[:1]),
    "array": (np.array(TEXTS), TEXTS),
    "arrow table": (pyarrow.table({"text": TEXTS}), TEXTS),
    "arrow column": (pyarrow.chunked_array([TEXTS]), TEXTS),
    "dict of lists": ({"text": TEXTS, "label": [1, 0]}, TEXTS),
    "request": ({"text": TEXTS[0]}, TEXTS[:1]),
    "text": (TEXTS[0], TEXTS[:1]),
}


@pytest.fixture(params=["model", "client"])
def explainer(request, model):
    return model if request.param == "model" else Client(request.getfixturevalue("server").url)


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_its_texts(explainer, name):
    container, texts = CONTAINERS[name]

    assert [result.text for result in explainer.explain_many(container, method="lrp")] == texts
    assert explainer.predict(container) == explainer.predict(texts)


def test_a_frames_pairs_are_kept_and_its_gaps_fail_alone(explainer):
    frame = pandas.DataFrame({"text": [*TEXTS, None], "text_pair": ["so good", None, None]})

    paired, alone, gap = explainer.explain_many(frame, method="lrp")

    assert (paired.text_pair, alone.text_pair, gap.error.code) == ("so good", None, "invalid_input")
    assert explainer.predict(frame[:2]) == explainer.predict([[TEXTS[0], "so good"], TEXTS[1]])


@pytest.mark.parametrize(
    ("container", "cause"),
    [
        (FRAME.rename(columns={"text": "review"}), "no column text, only 'id', 'review'"),
        ({"first": TEXTS[0]}, "no column text"),
        (FRAME.to_dict(), "must be one column"),
        (set(TEXTS), "no order"),
        (b"a film", "not bytes"),
    ],
    ids=["other columns", "dict by id", "dict of dicts", "set", "bytes"],
)
def test_a_container_that_could_mean_several_things_is_refused(explainer, container, cause):
    for verb in (explainer.predict, explainer.explain_many):
        with pytest.raises(whyword.InvalidInput, match=cause):
            list(verb(container))


def test_the_async_client_takes_a_frame_too(server):
    async def texts():
        async with AsyncClient(server.url) as client:
            assert len(await client.predict(FRAME)) == 2
            return [result.text async for result in client.explain_many(FRAME, method="lrp")]

    assert asyncio.run(texts()) == TEXTS
