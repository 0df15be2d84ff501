import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whyword.backends.onnx import saturation
from whyword.backends.onnx.devices import CPU, open_session
from whyword.bundles.graphs.quantise import Equaliser, quantise


def product_with_outliers(seed, inputs, outputs=24):
    """Inputs with a few huge channels, as in a real model, and a matrix."""
    random = np.random.default_rng(seed)
    sizes = np.exp(random.normal(0, 0.5, inputs))
    sizes[random.choice(inputs, 1 + inputs // 64)] *= 50
    values = (random.normal(0.3, 1, (300, inputs)) * sizes).astype(np.float32)
    return values, random.normal(0, 0.05, (inputs, outputs)).astype(np.float32)


def as_without_vnni(inputs, levels):
    """x86's PMADDUBSW: each two neighbouring products are added with saturation at 16 bits."""
    products = inputs.astype(int)[:, :, None] * levels.astype(int)
    if len(levels) % 2:
        products = np.pad(products, [(0, 0), (0, 1), (0, 0)])
    return (products[:, ::2] + products[:, 1::2]).clip(-(2**15), 2**15 - 1).sum(axis=1)


def worst_inputs(levels):
    """For each column, those that take its sums highest, and lowest."""
    return 255 * np.r_[levels.T > 0, levels.T < 0].astype(np.uint8)


seeds, widths = st.integers(0, 1000), st.sampled_from([3, 24, 65, 128, 312, 2048])


@given(seeds, widths)
def test_equaliser_changes_no_product(seed, inputs):
    values, matrix = product_with_outliers(seed, inputs)
    equaliser = Equaliser.fit(values, matrix)

    equalised = equaliser.apply(values) @ equaliser.compensate(matrix)
    of_outliers = values[:, equaliser.outliers] @ matrix[equaliser.outliers]

    np.testing.assert_allclose(equalised + of_outliers, values.astype(float) @ matrix, atol=2e-3)


@given(seeds, widths)
def test_bounded_pairs_cannot_saturate_without_vnni(seed, inputs):
    values, matrix = product_with_outliers(seed, inputs, outputs=6)

    levels = quantise(matrix, Equaliser.fit(values, matrix), bound_pairs=True).levels

    worst = worst_inputs(levels)
    assert (as_without_vnni(worst, levels) == worst.astype(int) @ levels).all()


def test_unbounded_pairs_do_saturate_there_and_are_finer_elsewhere():
    values, matrix = product_with_outliers(0, 256)
    equaliser = Equaliser.fit(values, matrix)

    free, bounded = (quantise(matrix, equaliser, bound_pairs=bound) for bound in (False, True))

    worst = worst_inputs(free.levels)
    assert (as_without_vnni(worst, free.levels) != worst.astype(int) @ free.levels).any()
    assert free.scales.mean() < 0.9 * bounded.scales.mean()


@pytest.mark.parametrize("bound_pairs", [True, False])
def test_the_error_is_a_fraction_of_plain_quantisations(bound_pairs):
    def rounded(values, axis):
        scales = np.abs(values).max(axis=axis, keepdims=True) / 127
        return np.rint(values / scales) * scales

    values, matrix = product_with_outliers(0, 768)
    sample, unseen = np.split(values, 2)
    equaliser = Equaliser.fit(sample, matrix)
    int8 = quantise(matrix, equaliser, bound_pairs=bound_pairs)

    ours = rounded(equaliser.apply(unseen), 1) @ int8.levels * int8.scales
    ours += unseen[:, equaliser.outliers] @ int8.outlier_rows + int8.shift
    plain = rounded(unseen, 1) @ rounded(matrix, 0)

    assert np.std(ours - unseen @ matrix) < np.std(plain - unseen @ matrix) / 4


@pytest.mark.parametrize("silent", ["channels", "rows", "columns", "everything"])
def test_zeros_in_the_sample_or_the_matrix_give_finite_weights(silent):
    values, matrix = product_with_outliers(0, 128)
    values[:, :100] *= silent not in ("channels", "everything")
    matrix[:100] *= silent != "rows"
    matrix[:, :20] *= silent != "columns"
    matrix *= silent != "everything"

    equaliser = Equaliser.fit(values, matrix)
    int8 = quantise(matrix, equaliser, bound_pairs=True)

    assert all(np.isfinite(part).all() for part in (equaliser.gains, int8.scales, int8.shift))


def test_the_saturation_probe_is_its_source_and_tells_what_this_cpu_does():
    compiled = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> ' + saturation.PRODUCT_SOURCE)
    random = np.random.default_rng(0)
    inputs, levels = random.integers(256, size=(32, 64), dtype=np.uint8), random.integers(-127, 128, (64, 32), np.int8)

    (sums,) = open_session(saturation.PRODUCT_GRAPH, CPU).run(None, {"x": inputs, "w": levels})

    assert onnx.load_from_string(saturation.PRODUCT_GRAPH).graph == compiled.graph
    expected = as_without_vnni(inputs, levels) if saturation.pairs_saturate() else inputs.astype(int) @ levels
    assert (sums == expected).all()
