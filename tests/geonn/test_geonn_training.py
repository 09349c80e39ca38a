"""The fast paths against plain PyTorch and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csr_array

torch = pytest.importorskip("torch")

from geolect import GeoNN  # noqa: E402
from geolect.geo.sphere import distance_km  # noqa: E402
from geolect.methods.geonn import updates  # noqa: E402
from geolect.methods.geonn.inputs import (  # noqa: E402
    TrainingSet,
    inverse_document_frequencies,
    weighted,
)
from geolect.methods.geonn.network import OutputScale, forward  # noqa: E402
from geolect.methods.geonn.recipe import Recipe  # noqa: E402
from geolect.methods.geonn.training import Trainer, haversine_km, session  # noqa: E402
from geolect.text.ragged import Counts  # noqa: E402

POINTS = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def recipe_of(**parameters):
    return Recipe.settle(GeoNN(**parameters).get_params(), 100, 10, classify=False)


def counts_of(dense):
    sparse = csr_array(dense.astype(np.float32))
    offsets, ids = sparse.indptr.astype(np.int64), sparse.indices.astype(np.int32)
    return Counts(offsets, ids, sparse.data, dense.shape[1])


def sparse_and_dense(recipe, density, seed, dense_step):
    """The weights after the same 25 batches, through the sparse layer and through `dense_step`."""
    random = np.random.default_rng(seed)
    dense = torch.tensor(random.normal(size=(30, 4)), requires_grad=True)
    rule = updates.UpdateRule(recipe)
    layer, step = updates.SparseLayer(dense.detach().clone(), rule), dense_step(dense)
    for _ in range(25):
        batch = random.integers(1, 4, (3, 30)) * (random.random((3, 30)) < density)
        (torch.tensor(batch).double() @ dense).sin().sum().backward()
        with torch.no_grad():
            step()
        dense.grad = None
        layer.update(counts_of(batch), layer.forward(counts_of(batch)).cos())
        rule.steps += 1
    return layer.weights().numpy(), dense.detach().numpy()


@given(st.sampled_from(["adagrad", "nesterov"]), st.floats(0, 0.5), st.integers(0, 999))
def test_sparse_updates_equal_pytorchs_dense_optimisers(optimizer, density, seed):
    def dense_step(weights):
        if optimizer == "adagrad":
            return torch.optim.Adagrad([weights], 0.01, lr_decay=0.1, eps=1e-8).step
        return torch.optim.SGD([weights], 0.01, momentum=0.9, nesterov=True).step

    decay = 0.1 if optimizer == "adagrad" else 0
    recipe = recipe_of(optimizer=optimizer, learning_rate=0.01, decay=decay)
    np.testing.assert_allclose(*sparse_and_dense(recipe, density, seed, dense_step), atol=1e-9)


@pytest.mark.parametrize("momentum", [0, 0.5, 0.95])
def test_lazy_momentum_is_exact_under_a_decaying_rate_and_in_blocks(momentum, monkeypatch):
    def dense_step(weights):
        velocity, rates = torch.zeros_like(weights), iter(0.01 / (1 + 0.2 * np.arange(99)))

        def step():
            push = -next(rates) * weights.grad
            velocity.copy_(momentum * velocity + push)
            weights.add_(momentum * velocity + push)

        return step

    monkeypatch.setattr(updates, "_CPU_BLOCK", 8)
    recipe = recipe_of(optimizer="nesterov", learning_rate=0.01, decay=0.2, momentum=momentum)
    np.testing.assert_allclose(*sparse_and_dense(recipe, 0.08, 0, dense_step), atol=1e-9)


@given(POINTS, POINTS)
@example((10, 20), (10, 20))
@example((10, 20), (-10, -160))
@example((90, 0), (-90, 0))
@example((0, 179.9), (0, -179.9))
def test_the_loss_is_the_distance_and_its_gradient_is_finite(first, second):
    scale = OutputScale.around(np.array([[40.0, -100], [30, -80]]))
    predicted, true = (torch.tensor(scale.outputs(np.array([p], float))) for p in (first, second))
    loss = haversine_km(predicted.requires_grad_(), true, scale)
    loss.backward()
    assert loss.item() == pytest.approx(distance_km(first, second), rel=1e-3, abs=0.01)
    assert predicted.grad.isfinite().all()


def test_the_loss_resolves_metres_in_a_city():
    points = np.array([[51.5, -0.1], [51.50002, -0.1], [51.55, -0.2]])
    scale = OutputScale.around(points)
    outputs = torch.tensor(scale.outputs(points))
    assert haversine_km(outputs[:1], outputs[1:2], scale).item() == pytest.approx(0.002224, 1e-3)


@pytest.mark.parametrize("activation", ["relu", "prelu", "sigmoid"])
@pytest.mark.parametrize("options", [{}, {"batch_norm": False}, {"input": "embeddings"}])
def test_numpy_gives_the_outputs_of_the_trained_network(activation, options):
    random = np.random.default_rng(0)
    inputs = counts_of(random.random((40, 25)) < 0.1)
    examples = TrainingSet(inputs, random.integers(3, size=40), np.arange(40))
    with session("cpu", 0, step_size=1) as device:
        trainer = Trainer(
            recipe_of(activation=activation, width=6, **options), 25, 3, None, device, 0
        )
        trainer.epoch(examples)
        trainer.error(examples)
        expected = trainer.outputs(trainer.first.forward(inputs)).detach().numpy()
    np.testing.assert_allclose(forward(trainer.export(), inputs), expected, atol=1e-4)


@pytest.mark.parametrize(("init", "variance"), [("he", 2 / 300), ("xavier", 2 / 400)])
def test_initial_weights_have_the_named_variance(init, variance):
    with session("cpu", 0, step_size=1) as device:
        trainer = Trainer(replace(recipe_of(width=100), init=init), 300, 2, None, device, 0)
    assert trainer.export()[0].weights.var() == pytest.approx(variance, rel=0.03)


def test_inputs_are_scikit_learns_tfidf_or_plain_averages():
    from sklearn.feature_extraction.text import TfidfTransformer

    dense = np.random.default_rng(0).poisson(0.4, (30, 6))
    counts = counts_of(dense)
    expected = {
        "tfidf": TfidfTransformer(sublinear_tf=True).fit_transform(dense).toarray(),
        "counts": dense,
        "binary": dense > 0,
        "embeddings": dense / np.maximum(dense.sum(axis=1, keepdims=True), 1),
    }
    for kind, matrix in expected.items():
        found = weighted(counts, kind, inverse_document_frequencies(counts))
        np.testing.assert_allclose(found.to_scipy().toarray(), matrix, atol=1e-6)
