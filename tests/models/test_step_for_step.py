"""Training follows the dense autograd form of each paper, loss for loss and weight for weight."""

import numpy as np
import pytest
import torch
from torch import nn

import fastgc
from fastgc.backends import choose_backend
from fastgc.bench import dense
from fastgc.models.augmentation import add_edges, drop_edges
from fastgc.models.problem import Problem
from fastgc.models.training import Trainer
from fastgc_kernels.arguments import AdamSettings
from tests.planted import planted_classes, planted_edges, planted_features, planted_words
from tests.support import assert_close, make_graph

EPOCHS = 6
VARIANTS = ["printed", "released", "stable"]
CLASSES = planted_classes([30, 25, 18])
FEATURES = {
    "dense": planted_features(CLASSES, 11),
    "sparse": planted_words(CLASSES, 45, 3),
    "wide": planted_words(CLASSES, 150),
    "none": None,
}


def relations(count):
    return [make_graph("messy", 73), make_graph("cliques", 73), planted_edges(CLASSES)][:count]


def start(model, graph):
    backend = choose_backend("cpu", torch.device("cpu"), torch.float64)
    generator = np.random.default_rng(0)
    problem = Problem(list(graph.relations.values()), graph.features, 3, backend, generator)
    network = model._prepare(problem, model.settings())[0].network
    # A closed-form start has gradients that are 0 on paper, whose rounding Adam would blow up.
    main = next(iter(network.weights.values()))
    main += torch.from_numpy(generator.normal(0, 0.01, main.shape))
    return network


def train_both(network, oracle, settings):
    """Train ours first, as the oracle may replay its random draws."""
    adam = AdamSettings(settings.learning_rate, settings.weight_decay)
    trainer = Trainer(network, EPOCHS, adam, settings.running_sum)
    assert list(trainer.run()) == [EPOCHS]
    expected = dense.train(oracle, settings)
    np.testing.assert_allclose(trainer.history()["loss"], expected, rtol=1e-9)
    assert_close(network.embed(), oracle.embed())


def noise_source(network):
    """The noise of each epoch in turn: what the kernel adds to rows of zeros."""
    epochs = iter(range(EPOCHS))

    def draw(like):
        noise = network.noise._replace(deviation=1.0, epoch=torch.tensor(next(epochs)))
        out, norms = torch.empty_like(like), like.new_empty(len(like))
        network.backend.kernels.normalize_rows(torch.zeros_like(like), out, norms, noise)
        return out

    return draw


@pytest.mark.parametrize("width", [7, 130], ids=["factored", "tiled"])
@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_scgc(variant, features, width):
    graph = fastgc.Graph(relations(1), FEATURES[features])
    model = fastgc.SCGC(3, variant=variant, epochs=EPOCHS, embedding_size=width, noise=0.05)
    network, settings = start(model, graph), model.settings()
    looped = dense.looped_adjacency(graph.relations["relation_0"], torch.float64, "cpu")
    if variant == "stable":
        x = network.features.matrix
    else:
        x = dense.dense_features(graph, torch.float64, "cpu")
        x = dense.scgc_features(looped, x, settings.steps)
    oracle = dense.DenseSCGC(x, looped, width, settings)
    oracle.noise = noise_source(network)
    oracle.encoders.weight.data.copy_(network.weights["encoders"].T)
    if settings.bias:
        oracle.encoders.bias.data.copy_(network.weights["biases"][0])
    train_both(network, oracle, settings)
    assert_close(network.weights["encoders"], oracle.encoders.weight.T)


class DenseLayeredSCGC(dense.DenseSCGC):
    """Two perceptrons, or one used twice, starting from `network`'s weights."""

    def __init__(self, inputs, looped, network, settings):
        super().__init__(inputs[0], looped, settings.embedding_size, settings)
        self.inputs, self.encoders = inputs, nn.ModuleList()
        for encoder in range(1 if settings.shared_encoders else 2):
            modules = []
            for depth in range(settings.layers):
                weights = network.weights[f"weights_{encoder}_{depth}"]
                linear = nn.Linear(*weights.shape, settings.bias, dtype=torch.float64)
                linear.weight.data.copy_(weights.T)
                if settings.bias:
                    linear.bias.data.copy_(network.weights[f"bias_{encoder}_{depth}"][0])
                modules += [linear, nn.ReLU()]
            self.encoders.append(nn.Sequential(*modules[:-1]))

    def views(self):
        pairs = zip([self.encoders[0], self.encoders[-1]], self.inputs, strict=True)
        return [nn.functional.normalize(encoder(x)) for encoder, x in pairs]


@pytest.mark.parametrize(
    "options",
    [
        {"shared_encoders": True},
        {"shared_encoders": True, "noise": 0, "layers": 2, "steps": 0},
        {"layers": 3},
        {"layers": 2, "bias": False, "running_sum": False},
        {"augmentation": "drop_edges", "shared_encoders": True, "noise": 0},
        {"augmentation": "add_edges"},
        {"augmentation": "diffusion", "shared_encoders": True},
    ],
    ids=str,
)
def test_scgc_experiments(options):
    graph = fastgc.Graph(relations(1), FEATURES["sparse"])
    model = fastgc.SCGC(3, variant="released", epochs=EPOCHS, embedding_size=7, **options)
    network, settings, (relation,) = start(model, graph), model.settings(), graph.relations.values()
    changed = relation
    if change := {"drop_edges": drop_edges, "add_edges": add_edges}.get(settings.augmentation):
        changed = change(relation, np.random.default_rng(0))
    looped, other = (dense.looped_adjacency(r, torch.float64, "cpu") for r in (relation, changed))
    hops = [dense.normalized(looped), dense.normalized(other)]
    if settings.augmentation == "diffusion":
        hops[1] = 0.2 * torch.linalg.inv(torch.eye(73) - 0.8 * hops[0])
    x = dense.dense_features(graph, torch.float64, "cpu")
    inputs = [hop.matrix_power(settings.steps) @ x for hop in hops]
    oracle = DenseLayeredSCGC(inputs, looped, network, settings)
    oracle.noise = noise_source(network)
    train_both(network, oracle, settings)


def test_scgc_merges_relations_by_their_mean():
    graph = fastgc.Graph(relations(3), FEATURES["dense"])
    network = start(fastgc.SCGC(3, variant="printed", embedding_size=5, noise=0), graph)
    looped = [dense.looped_adjacency(r, torch.float64, "cpu") for r in graph.relations.values()]
    hop = sum(map(dense.normalized, looped)) / 3
    weights = network.weights["encoders"].clone().requires_grad_()
    z1, z2 = (hop @ hop @ torch.tensor(FEATURES["dense"]) @ weights).chunk(2, 1)
    similarity = torch.cosine_similarity(z1[:, None], z2[None], 2)
    losses = torch.stack([(similarity - each).square().mean() for each in looped])
    shares = torch.stack([1 / each.sum() for each in looped])
    expected = losses @ shares / shares.sum()
    expected.backward()
    assert_close(network.step()[0], expected)
    assert_close(network.gradients["encoders"], weights.grad)


@pytest.mark.parametrize("n_relations", [1, 2, 3])
@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_btgf(variant, features, n_relations):
    graph = fastgc.Graph(relations(n_relations), FEATURES[features])
    check_btgf(graph, variant)


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("printed", {"loops": "on_top", "standardize": True, "view_reduction": "sum"}),
        ("printed", {"ordered_pairs": False, "cluster_each_view": True, "clustering_weight": 0.3}),
        ("printed", {"fresh_centers": True, "reduction": "mean", "bias": True}),
        ("released", {"cluster_loss": "kl", "ordered_pairs": True, "decorrelation_weight": 0.4}),
        ("released", {"cluster_each_view": False, "clustering_weight": 7, "reduction": "sum"}),
        ("released", {"filter": "low_pass", "reconstruction_weight": 0}),
        ("released", {"filter": "mix_pass", "decorrelation_weight": 0}),
        ("released", {"filter": "none", "clustering_weight": 0, "reconstruction_weight": 2}),
    ],
    ids=str,
)
@pytest.mark.parametrize("features", ["sparse", "none"])
def test_btgf_experiments(features, variant, options):
    check_btgf(fastgc.Graph(relations(2), FEATURES[features]), variant, **options)


def check_btgf(graph, variant, **options):
    model = fastgc.BTGF(3, variant=variant, epochs=EPOCHS, embedding_size=5, gamma=0.7, **options)
    network, settings = start(model, graph), model.settings()
    x = dense.dense_features(graph, torch.float64, "cpu")
    views = [dense.btgf_view(relation, x, settings) for relation in graph.relations.values()]
    views = [view.to_dense().matrix for view in network.views] if variant == "stable" else views
    oracle, layers = dense.DenseBTGF(views, 3, settings), network.weights["layers"]
    oracle.encoder.weight.data.copy_(layers[:, :5].T)
    oracle.decoder.weight.data.copy_(layers[:, 5:10])
    if settings.bias:
        oracle.encoder.bias.data.copy_(network.weights["bias"][0, :5])
        oracle.decoder.bias.data.copy_(layers[:, 10])
    if not settings.fresh_centers:
        trained = [each for name, each in network.weights.items() if name.startswith("centers")]
        for centers, ours in zip(oracle.centers, trained, strict=True):
            centers.data.copy_(ours)
    else:
        found, find = [], network.fresh_centers
        network.fresh_centers = lambda *arguments: found.append(find(*arguments)) or found[-1]
        oracle.fresh_centers = lambda *_: found.pop(0)
    train_both(network, oracle, settings)
    assert_close(layers[:, 5:10], oracle.decoder.weight)
