"""Modules go from PyTorch, through three steps here, and back, with the weights of its steps."""

import math

import pytest

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("error::xarxa.XarxaWarning")]
torch = pytest.importorskip("torch")
models = pytest.importorskip("torchvision.models")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch_modules import (  # noqa: E402
    FEATURES,
    PICTURES,
    STEPS,
    TOKENS,
    Net,
    draw_away_from_kinks,
    encoder,
    learned,
    moved_otherwise,
    samples,
    three_steps,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "options"), [("resnet18", {}), ("mobilenet_v3_small", {"dropout": 0})]
)
def test_torchvisions_networks(name, options):
    module, y = models.get_model(name, num_classes=4, **options), torch.arange(24) % 4
    steps = three_steps(module, samples((3, 32, 32)), y, lr=5e-4, redraw=draw_away_from_kinks)
    assert moved_otherwise(module, *steps) == []


def lstm_classifier():
    def forward(self, x):
        _, (last, _) = self.lstm(self.embed(x))
        return self.fc(torch.cat((last[-2], last[-1]), dim=1))

    return Net(
        forward,
        embed=nn.Embedding(9, 4, padding_idx=0),
        lstm=nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True),
        fc=nn.Linear(10, 4),
    )


def transformer():
    def forward(self, x):
        x = self.embed(x) * math.sqrt(8) + self.waves[:, : x.size(1)]
        return self.fc(self.encoder(x).mean(1))

    return Net(
        forward,
        embed=nn.Embedding(9, 8),
        waves=torch.randn(1, 50, 8),
        encoder=encoder(batch_first=True),
        fc=nn.Linear(8, 4),
    )


# The keys' bias has no gradient but rounding, which Adam would turn into steps.
@pytest.mark.parametrize(
    ("make", "optimizer"),
    [(lstm_classifier, "sgd"), (lstm_classifier, "adamw"), (transformer, "sgd")],
)
def test_classifiers_of_tokens(make, optimizer):
    module = make()
    start, end = three_steps(module, samples(TOKENS), torch.arange(24) % 4, 0.02, optimizer)
    assert moved_otherwise(module, start, end) == []


IDIOMS = {}


def idiom(shape, prepare=None, **members):
    """Of a forward(). The members are made anew for each test, by their functions."""

    def register(forward):
        def make():
            module = Net(forward, **{name: member() for name, member in members.items()})
            if prepare:
                prepare(module)
            return module

        IDIOMS[forward.__name__] = make, shape

    return register


def linear(*sizes):
    return lambda: nn.Linear(*sizes)


def conv(*sizes, **options):
    return lambda: nn.Conv2d(*sizes, **options)


@idiom(PICTURES, conv=conv(3, 4, 3), fc=linear(36, 4), mean=lambda: torch.rand(1, 3, 1, 1))
def functional_calls(self, x):
    x = functional.max_pool2d(self.conv((x - self.mean) / 2), 2).relu_()
    return functional.log_softmax(self.fc(x.view(-1, 36)), dim=1)


@idiom(FEATURES, layers=lambda: nn.ModuleList(nn.Linear(6, 4) for _ in range(2)))
def sums_in_place(self, x):
    total = torch.ones(len(x), 4, dtype=x.dtype)
    for layer in self.layers:
        total += layer(x)
    total *= 2
    return total


@idiom(FEATURES, w=lambda: learned(6, 4), b=lambda: learned(4), gate=lambda: learned(1))
def bare_parameters(self, x):
    return torch.sigmoid(self.gate) * (x @ self.w + self.b)


@idiom(
    PICTURES,
    down=conv(3, 4, 3, padding="same", padding_mode="reflect"),
    norm=lambda: nn.InstanceNorm2d(4, affine=True),
    act=nn.PReLU,
    up=lambda: nn.ConvTranspose2d(4, 2, 2, 2),
    head=conv(6, 3, 1),
)
def unet(self, x):
    skip = self.act(self.norm(self.down(x)))
    x = self.act(self.up(functional.avg_pool2d(skip, 2)))
    return functional.interpolate(self.head(torch.cat((skip, x), 1)), 5, mode="bilinear")


@idiom(PICTURES, fc=linear(27, 4))
def patches(self, x):
    return self.fc(functional.unfold(x, 3, padding=1, stride=2).transpose(1, 2)).amax(1)


@idiom(STEPS, conv=lambda: nn.Conv1d(8, 4, 3, bias=False), norm=lambda: nn.BatchNorm1d(4))
def channels_before_steps(self, x):
    x = self.norm(self.conv(x.permute(0, 2, 1))).tanh()
    return functional.adaptive_avg_pool1d(x, 1).squeeze(-1)


@idiom(STEPS, gru=lambda: nn.GRU(8, 5, 2, bias=False), score=linear(5, 1, False))
def steps_first_and_weighed(self, x):
    steps, last = self.gru(x.transpose(0, 1), x.new_zeros(2, len(x), 5))
    return (self.score(steps).softmax(0) * steps).sum(0) + last[0]


@idiom(STEPS, cell=lambda: nn.LSTMCell(8, 5))
def loop_over_a_cell(self, x):
    state = None
    for step in x.unbind(1):
        state = self.cell(step, state)
    return state[1]


@idiom(
    STEPS,
    nn.Module.eval,
    token=lambda: learned(1, 1, 8),
    places=lambda: learned(1, 10, 8),
    encoder=lambda: encoder(norm_first=True),
)
def class_token_in_eval(self, x):
    x = torch.cat((self.token.expand(len(x), -1, -1), x), 1) + self.places[:, :7]
    return self.encoder(x.transpose(0, 1))[0]


@idiom(STEPS, query=lambda: learned(1, 1, 8), pool=lambda: nn.MultiheadAttention(8, 2))
def learned_query(self, x):
    x = x.transpose(0, 1)
    return self.pool(self.query.repeat(1, x.shape[1], 1), x, x)[0].squeeze(0)


@idiom(
    TOKENS,
    lambda module: setattr(module.head, "weight", module.tokens.weight),
    tokens=lambda: nn.Embedding(9, 8, padding_idx=0),
    places=lambda: nn.Embedding(10, 8),
    norm=lambda: nn.LayerNorm(8),
    qkv=linear(8, 24),
    head=linear(8, 9),
)
def tied_gpt(self, x):
    x = self.tokens(x) + self.places(torch.arange(x.size(1), device=x.device))
    q, k, v = self.qkv(self.norm(x)).view(len(x), 6, 3, 2, 4).permute(2, 0, 3, 1, 4)
    scores = torch.einsum("bhqd,bhkd->bhqk", q, k) / 2
    scores = scores.masked_fill(torch.ones(6, 6).tril() == 0, -math.inf)
    self.shares = scores.softmax(-1)
    return self.head(x + (self.shares @ v).transpose(1, 2).flatten(2)) / 8


@idiom(TOKENS, embed=lambda: nn.Embedding(9, 8), encoder=lambda: encoder(batch_first=True))
def padding_mask_and_mean(self, x):
    counts = (x != 0).unsqueeze(-1).float()
    x = self.encoder(self.embed(x), src_key_padding_mask=x.eq(0))
    return (x * counts).sum(1) / counts.sum(1).clamp(min=1)


@idiom(TOKENS, embed=lambda: nn.Embedding(9, 8))
def queries_that_see_nothing(self, x):
    seen = (x > 0)[:, None] & torch.ones(6, 6).triu().bool()
    return functional.scaled_dot_product_attention(*[self.embed(x)] * 3, seen)


@idiom(TOKENS, bag=lambda: nn.EmbeddingBag(9, 4), fc=linear(9, 4))
def bags(self, x):
    steps = self.fc(functional.one_hot(x, 9).to(self.fc.weight.dtype))
    return self.bag(x) + torch.where(~x.bool()[..., None], -math.inf, steps).max(1).values


def freeze(module):
    module.first.requires_grad_(False)
    module.moving.requires_grad_(False)
    module.still.eval()
    module.last.bias.requires_grad_(False)


@idiom(
    FEATURES,
    freeze,
    first=linear(6, 5),
    moving=lambda: nn.BatchNorm1d(5),
    still=lambda: nn.BatchNorm1d(5),
    last=linear(5, 4),
    unused=linear(2, 2),
)
def frozen_parts(self, x):
    return self.last(self.still(self.moving(self.first(x)).tanh()))


@idiom(FEATURES, body=linear(6, 5), side=linear(6, 5), head=linear(5, 4))
def stopped_gradients(self, x):
    with torch.no_grad():
        features = self.body(x)
    return self.head(features * self.side(x).detach())


@idiom(FEATURES, block=lambda: nn.Sequential(nn.Linear(6, 6, False), nn.BatchNorm1d(6), nn.Tanh()))
def called_twice(self, x):
    return self.block(self.block(x))


@pytest.mark.parametrize("name", IDIOMS)
def test_idioms(name):
    make, shape = IDIOMS[name]
    module, x = make(), samples(shape)
    with torch.no_grad():
        y = torch.rand_like(make()(x))
    assert moved_otherwise(module, *three_steps(module, x, y, lr=0.05)) == []


def test_a_class_for_each_pixel():
    module = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.GELU(), nn.Conv2d(4, 3, 1))
    start, end = three_steps(module, samples(PICTURES), torch.randint(3, (24, 8, 8)), lr=0.05)
    assert moved_otherwise(module, start, end) == []
