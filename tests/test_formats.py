"""What users stored with an earlier release. Never write these samples again: add a folder for a new version."""

from pathlib import Path

import pytest

import whyword

SAMPLES = sorted((Path(__file__).parent / "formats").iterdir())


@pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)
def test_a_stored_bundle_and_its_calibrator_still_give_their_stored_results(folder):
    model = whyword.load(folder / "bundle")
    lines = (folder / "results.jsonl").read_text(encoding="utf-8").splitlines()

    assert len(lines) > 1
    for stored in map(whyword.Explanation.model_validate_json, lines):
        fresh = model.explain(stored.text, method=stored.method, rationale=stored.rationale.model_dump())
        assert fresh.provenance.fingerprint == stored.provenance.fingerprint
        assert fresh.agreement.roc_auc == pytest.approx(stored.agreement.roc_auc)
        for field in ("score", "highlight", "keyword"):
            new, old = ([getattr(word, field) for word in result.words] for result in (fresh, stored))
            assert new == pytest.approx(old, abs=1e-4)
