import httpx
import pytest

from tests.serving import HANG_SECONDS, serve

KEY = "sesame"


@pytest.fixture(scope="session")
def classifier(checkpoints):
    return checkpoints(labels=("negative", "neutral", "positive"))


@pytest.fixture(scope="session")
def reranker(checkpoints):
    return checkpoints("bert", labels=("LABEL_0",))


@pytest.fixture(scope="session")
def skinned(classifier, reranker):
    """A driven service with a key and small limits: a classifier, a reranker and a wrapped function."""
    models = [classifier, reranker, "python:tests.service.user_code:count_good"]
    limits = {"max_batch_items": 8, "max_text_chars": 2000, "max_body_bytes": 12_000, "max_requests": 1}
    with serve(*models, driven=True, api_key=KEY, **limits) as server:
        yield server


@pytest.fixture(scope="session")
def http(skinned):
    headers = {"authorization": f"Bearer {KEY}"}
    with httpx.Client(base_url=skinned.url, headers=headers, timeout=HANG_SECONDS) as client:
        yield client
