import numpy as np


def test_the_nearest_anchors_are_the_true_ones_whatever_texts_come_along(model, sample_catalog):
    items, texts = model.items, sample_catalog.keys(np.arange(0, 700, 10))[:, model.space.layout.text]
    nearest, cosines = items.nearest_anchors(texts, 8)
    assert np.allclose(cosines, -np.sort(-texts @ items.anchor_vectors.T)[:, :8], atol=1e-5)
    for at in range(0, len(texts), 7):
        alone = items.nearest_anchors(texts[at : at + 1], 8)
        assert np.array_equal(alone[0][0], nearest[at]) and np.array_equal(alone[1][0], cosines[at])
