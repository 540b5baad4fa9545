import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fusebench import ALL_KINDS, Batch, Inputs, Neural, Output, Shape
from fusebench.arrays import Floats, Labels
from fusebench.kernels import anchors

NODES = 500
"""The most training samples in a graph."""


class GraphFusion(Neural):
    """A graph network on each modality's sample-similarity graph, with a head over their votes.

    After MOGONET (Wang et al. 2021). Each graph joins training samples to their nearest ones by
    cosine similarity. A new sample attaches to those training samples alone, never to other new
    ones. The head sees the products of the votes in pairs, which MOGONET takes over all modalities.
    """

    kinds = ALL_KINDS
    first_layer = False
    keeps_rows = True
    space = {"neighbours": [3, 6, 12], "top": [30, 100]}

    top: int | None = 100
    neighbours: int = 6
    learning_rate: float = 1e-2
    dropout: float = 0.3

    def rehearse(self, inputs: Inputs, y: Labels, held: Inputs, held_y: Labels) -> None:
        self._keep_nodes(inputs)
        super().rehearse(inputs, y, held, held_y)

    def learn(self, inputs: Inputs, y: Labels) -> None:
        self._keep_nodes(inputs)
        super().learn(inputs, y)

    def _keep_nodes(self, inputs: Inputs) -> None:
        own = [block[inputs.present[:, m]] for m, block in enumerate(self.own_columns(inputs))]
        self.nodes_ = [rows[anchors(len(rows), NODES)] for rows in own]

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self)


class Graph(nn.Module):
    """Two graph convolutions, which end in one modality's vote."""

    nodes: Tensor
    smoothed: Tensor

    def __init__(self, nodes: Floats, classes: int, settings: GraphFusion) -> None:
        super().__init__()
        self.neighbours = min(settings.neighbours, len(nodes))
        self.register_buffer("nodes", torch.tensor(nodes, dtype=torch.float32), persistent=False)
        smoothed = (self.nodes + self.edges(self.nodes) @ self.nodes) / 2
        self.register_buffer("smoothed", smoothed, persistent=False)
        self.first = nn.Sequential(nn.Linear(nodes.shape[1], settings.width), nn.ReLU())
        self.second = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(settings.width, classes)
        )

    @torch.no_grad()
    def edges(self, rows: Tensor) -> Tensor:
        """(rows, nodes) weights that sum to 1. A node is not its own neighbour."""
        likeness = normalize(rows) @ normalize(self.nodes).T
        nearest = likeness.masked_fill(likeness > 1 - 1e-5, -1).topk(self.neighbours)
        weights = normalize(nearest.values.clamp(min=0), p=1)
        return torch.zeros_like(likeness).scatter(1, nearest.indices, weights)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        edges = self.edges(rows)
        own = self.first((rows + edges @ self.nodes) / 2)
        hidden = (own + edges @ self.first(self.smoothed)) / 2
        return self.second(hidden), hidden


class Network(nn.Module):
    def __init__(self, shape: Shape, settings: GraphFusion) -> None:
        super().__init__()
        self.graphs = nn.ModuleList(Graph(own, shape.classes, settings) for own in settings.nodes_)
        votes = len(shape.widths) * shape.classes
        self.head = nn.Bilinear(votes, votes, shape.classes)
        nn.init.zeros_(self.head.weight)

    def forward(self, batch: Batch) -> Output:
        pairs = [graph(block) for graph, block in zip(self.graphs, batch.blocks, strict=True)]
        votes = torch.stack([vote for vote, _ in pairs], dim=1) * batch.present[:, :, None]
        joint = votes.flatten(1)
        bounded = joint.tanh()
        scores = votes.sum(dim=1) + self.head(bounded, bounded)
        return Output(scores, joint, [hidden for _, hidden in pairs])
