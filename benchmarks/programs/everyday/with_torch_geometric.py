"""Graphs with PyTorch Geometric."""

import torch
import torch.nn.functional as F
from torch_geometric import transforms
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GraphSAGE

from .. import Work
from . import digest, training


def _graph(nodes: int, links: int, features: int) -> Data:
    """A few nodes have most of the links, as in citations."""
    ends = (torch.rand(2, links) ** torch.tensor([[1], [3]]) * (nodes - 1)).long()
    return Data(x=torch.rand(nodes, features), edge_index=ends, y=torch.randint(10, (nodes,)))


def sage_training() -> Work:
    graph, model = _graph(15_000, 150_000, 100), GraphSAGE(100, 64, 2, 10)
    return training(model, lambda: F.cross_entropy(model(graph.x, graph.edge_index), graph.y))


def gat_inference() -> Work:
    graph, model = _graph(15_000, 150_000, 100), GAT(100, 64, 2, 10, heads=4).eval()
    return torch.inference_mode()(lambda: digest(model(graph.x, graph.edge_index)))


def graph_transforms() -> Work:
    graph = _graph(60_000, 400_000, 50)
    steps = transforms.Compose(
        [transforms.ToUndirected(), transforms.NormalizeFeatures(), transforms.GCNNorm()]
    )

    def work() -> torch.Tensor:
        result = steps(graph)
        return digest(result.x, result.edge_weight)

    return work


PROGRAMS = [sage_training, gat_inference, graph_transforms]
