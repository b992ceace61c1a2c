"""Real architectures at small sizes. Each gives a module, and the shape of its samples."""

import torch
from torch import nn
from torch.nn import functional
from torchvision import models
from torchvision.models.convnext import CNBlockConfig, ConvNeXt


class Recurrent(nn.Module):
    """`end` makes features of every step's output and of the last hidden states."""

    def __init__(self, cell, end, features, **options):
        super().__init__()
        self.rnn, self.end = cell(3, 5, **options), end
        self.fc = nn.Linear(features, 4)

    def forward(self, x):
        steps, state = self.rnn(x if self.rnn.batch_first else x.transpose(0, 1))
        return self.fc(self.end(steps, state[0] if isinstance(state, tuple) else state))


class Encoder(nn.Module):
    def __init__(self, causal=False, **options):
        super().__init__()
        self.embed, self.causal = nn.Linear(3, 8), causal
        self.register_buffer("waves", torch.randn(1, 20, 8))
        layer = nn.TransformerEncoderLayer(8, 2, 12, **options)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.fc, self.batch_first = nn.Linear(8, 4), options.get("batch_first", False)

    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.size(1)) if self.causal else None
        x = self.embed(x) * 8**0.5 + self.waves[:, : x.size(1)]
        if self.batch_first:
            return self.fc(self.encoder(x, mask).mean(1))
        return self.fc(self.encoder(x.permute(1, 0, 2), mask, is_causal=self.causal)[-1])


class Language(nn.Module):
    """GPT as it is written by hand, with an RMS norm, a gated layer and a tied head."""

    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(11, 8), nn.Embedding(9, 8)
        self.norm, self.qkv, self.out = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 8)
        self.gain = nn.Parameter(torch.ones(8))
        self.gated, self.head = nn.Linear(8, 16), nn.Linear(8, 11, False)
        self.head.weight = self.tokens.weight
        self.register_buffer("seen", torch.ones(9, 9).tril().view(1, 1, 9, 9))

    def forward(self, x):
        batch, steps = x.shape
        x = self.tokens(x) + self.places(torch.arange(steps))
        parts = self.qkv(self.norm(x)).split(8, 2)
        q, k, v = (each.view(batch, steps, 2, 4).transpose(1, 2) for each in parts)
        scores = (q @ k.transpose(-2, -1)) * k.size(-1) ** -0.5
        scores = scores.masked_fill(self.seen[:, :, :steps, :steps] == 0, -torch.inf)
        x = x + self.out((scores.softmax(-1) @ v).transpose(1, 2).reshape(batch, steps, 8))
        normed = self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6))
        return self.head(x + functional.glu(self.gated(normed)))


class Temporal(nn.Module):
    """Each convolution pads both ends, and the steps that saw the future are cut off."""

    def __init__(self, steps_first=False):
        super().__init__()
        convs = [nn.Conv1d(6 if i else 3, 6, 3, padding=2 * 2**i, dilation=2**i) for i in range(3)]
        self.convs = nn.ModuleList(map(nn.utils.parametrizations.weight_norm, convs))
        self.skip, self.fc, self.steps_first = nn.Conv1d(3, 6, 1), nn.Linear(6, 4), steps_first

    def forward(self, x):
        x = x.transpose(1, 2) if self.steps_first else x
        for i, conv in enumerate(self.convs):
            y = conv(x)[:, :, : -conv.padding[0]].contiguous().relu()
            x = (y + (x if i else self.skip(x))).relu()
        return self.fc(x[:, :, -1])


class UNet(nn.Module):
    def __init__(self, up, norm=nn.BatchNorm2d, padding=1):
        super().__init__()

        def block(inputs, outputs):
            conv = nn.Conv2d(inputs, outputs, 3, padding=padding)
            return nn.Sequential(conv, norm(outputs), nn.ReLU())

        self.down, self.middle, self.up, self.last = block(3, 4), block(4, 8), up, block(12, 4)
        self.head, self.padding = nn.Conv2d(4, 2, 1), padding

    def forward(self, x):
        skip = self.down(x)
        x = self.up(self.middle(functional.max_pool2d(skip, 2)))
        rows, columns = skip.size(2) - x.size(2), skip.size(3) - x.size(3)
        if self.padding:
            x = functional.pad(
                x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2]
            )
        else:
            skip = skip[:, :, rows // 2 : -(rows // 2), columns // 2 : -(columns // 2)]
        return self.head(self.last(torch.cat([skip, x], 1)))


class Pyramid(nn.Module):
    """Resizes by a size, as DeepLab does, and from one pixel."""

    def __init__(self):
        super().__init__()
        self.stem, self.act, self.head = nn.Conv2d(3, 8, 3, 2, 1), nn.PReLU(8), nn.Conv2d(16, 8, 1)

    def forward(self, x):
        y = self.act(self.stem(x))
        whole = functional.adaptive_avg_pool2d(y, 1)
        y = torch.cat([y, functional.interpolate(whole, y.shape[2:], mode="bilinear")], 1)
        y = functional.pixel_shuffle(self.head(y), 2)
        return functional.log_softmax(functional.interpolate(y, (24, 24), mode="bilinear"), 1)


def both_ends(_, last):
    return torch.cat([last[-2], last[-1]], 1)


def upsample(mode, corners=None):
    return nn.Upsample(scale_factor=2, mode=mode, align_corners=corners)


def group_norm(channels):
    return nn.GroupNorm(2, channels)


def convnext():
    return ConvNeXt([CNBlockConfig(8, 16, 1), CNBlockConfig(16, None, 1)], 0.1, 0.5, 4)


PICTURE, STEPS, DEEP = (3, 12, 12), (7, 3), {"num_layers": 2, "bidirectional": True}
ARCHITECTURES = {
    "shufflenet": lambda: (models.ShuffleNetV2([2, 1, 1], [4, 8, 12, 16, 8], 4), (3, 40, 40)),
    "convnext": lambda: (convnext(), (3, 24, 24)),
    "vit": lambda: (models.VisionTransformer(12, 4, 2, 2, 8, 12, num_classes=4), PICTURE),
    "encoder": lambda: (Encoder(batch_first=True), STEPS),
    "causal_encoder": lambda: (Encoder(True, norm_first=True, activation="gelu"), STEPS),
    "language": lambda: (Language(), (7,)),
    "lstm": lambda: (Recurrent(nn.LSTM, lambda y, _: y[:, -1], 5, batch_first=True), STEPS),
    "lstm_states": lambda: (Recurrent(nn.LSTM, both_ends, 10, batch_first=True, **DEEP), STEPS),
    "gru_state": lambda: (Recurrent(nn.GRU, lambda _, h: h[-1], 5, num_layers=2), STEPS),
    "gru_mean": lambda: (Recurrent(nn.GRU, lambda y, _: y.mean(0), 10, bias=False, **DEEP), STEPS),
    "temporal": lambda: (Temporal(), (3, 16)),
    "temporal_steps": lambda: (Temporal(True), (16, 3)),
    "unet_transposed": lambda: (UNet(nn.ConvTranspose2d(8, 8, 2, 2)), (3, 13, 12)),
    "unet_nearest": lambda: (UNet(upsample("nearest"), group_norm), PICTURE),
    "unet_bilinear": lambda: (UNet(upsample("bilinear"), nn.InstanceNorm2d), PICTURE),
    "unet_corners": lambda: (UNet(upsample("bilinear", True), padding=0), (3, 18, 18)),
    "pyramid": lambda: (Pyramid(), PICTURE),
}
