"""Seeded random descriptions: branches, odd sizes, strides, dilations and groups.

Those of SEEDS have every layer and each of its options between them, which
tests/net/test_random_networks.py checks. A block spells out all of its layers' options, and the
seed itself names one block and one activation, so that none is left to chance.
"""

import random

IMAGE_SEEDS, SEQUENCE_SEEDS, LIST_SEEDS = range(24), range(24, 36), range(36, 40)
SEEDS = range(LIST_SEEDS.stop)

ACTIVATIONS = ["relu", "relu6", "leakyrelu slope=0.1", "tanh", "sigmoid", "gelu", "silu"]
ACTIVATIONS += ["hardswish", "hardsigmoid", "mish", "elu alpha=0.7", "selu"]
ACTIVATIONS += ["gelu approximate=tanh", "sigmoid beta=1.7", "hardsigmoid slope=0.2"]


class _Builder:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.pick, self.lines = self.random.choice, []

    def add(self, *texts):
        self.lines += [line for text in texts for line in text.split("; ")]

    def name_last(self):
        name = f"n{len(self.lines)}"
        self.lines[-1] += f" name={name}"
        return name

    def flag(self, key):
        return f"{key}={self.pick(['yes', 'no'])}"

    def eps(self):
        return f"eps={self.pick([1e-5, 1e-3])}"

    def frozen(self):
        return f"frozen={self.pick(['no', 'no', 'no', 'yes'])}"

    def fixed(self, tensors="weight"):
        """For a few seeds, only these of a layer's tensors are frozen."""
        return f"frozen={tensors if self.seed % 4 == 3 else 'no'}"

    def matrix(self, *more_starts):
        """The options that all layers with a matrix have."""
        start = self.pick(["kaiming", "xavier", "normal std=0.2", *more_starts])
        return f"{self.flag('bias')} init={start} {self.frozen()}"

    def batchnorm(self):
        return f"batchnorm {self.eps()} momentum={self.pick([0.1, 0.4])} {self.fixed()}"

    def row_norm(self):
        kind = self.pick([f"layernorm {self.flag('bias')}", "rmsnorm"])
        return f"{kind} {self.eps()} {self.fixed()}"

    def activation(self):
        self.add(self.pick(ACTIVATIONS))

    def blocks(self, blocks, count):
        chosen = [blocks[self.seed % len(blocks)], *self.random.sample(blocks, count - 1)]
        for block in self.random.sample(chosen, count):
            block()

    def result(self, shape, outputs):
        return "; ".join(["input " + "x".join(map(str, shape)), *self.lines]), shape, outputs


class _Images(_Builder):
    def __init__(self, seed):
        super().__init__(seed)
        self.channels = self.pick([1, 2, 3])
        self.height, self.width = self.random.randint(7, 13), self.random.randint(7, 13)

    def divisor(self, *numbers):
        return self.pick([n for n in numbers if self.channels % n == 0])

    def whiten(self):
        self.channels, self.height, self.width = 8, self.height - 1, self.width - 1
        self.add("conv 8 kernel=2 init=whiten frozen=yes")

    def conv(self, activation=None):
        pick, groups = self.pick, self.divisor(1, 1, 2, 3, self.channels)
        kernel, dilation = pick([1, 2, 3, 3, 5]), pick([1, 1, 2])
        stride = pick([1, 2]) if min(self.height, self.width) > 4 else 1
        self.channels = groups * pick([1, 2, 3] if groups > 3 else [3, 6, 8, 17])
        self.height, self.width = -(-self.height // stride), -(-self.width // stride)
        self.add(
            f"conv {self.channels} kernel={kernel} stride={stride} dilation={dilation} "
            f"groups={groups} pad=same {self.flag('bias')}"
        )
        if self.random.random() < 0.4:
            self.add("batchnorm")
        self.add(activation or pick(ACTIVATIONS))

    def halve(self):
        if min(self.height, self.width) > 3:
            self.height, self.width = self.height // 2, self.width // 2
            self.add(self.pick(["maxpool 2", "maxpool 2", "avgpool 2"]))
        self.add("dropout 0.2")

    def overlap(self):
        stride, rounds_up = self.pick([1, 2]), self.pick([False, True])
        window = f"3 stride={stride} pad=1 ceil={'yes' if rounds_up else 'no'}"
        stem = self.name_last()
        self.add(f"maxpool {window}")
        maxima = self.name_last()
        self.add(f"avgpool {window} {self.flag('countpad')} from={stem}", f"sub {maxima}")
        spare = stride - 1 if rounds_up else 0
        self.height, self.width = ((n - 1 + spare) // stride + 1 for n in (self.height, self.width))

    def residual(self):
        stem = self.name_last()
        start = self.pick(["identity", "normal std=0.2"])
        self.add(f"conv {self.channels} pad=1 init={start}", self.batchnorm(), f"add {stem}")
        self.activation()

    def concat(self):
        stem = self.name_last()
        self.add("maxpool 3 stride=1 pad=1", "conv 5 kernel=1 init=normal std=0.3")
        self.add(f"concat {stem}")
        self.channels += 5

    def gate(self):
        stem = self.name_last()
        self.add(f"avgpool global; conv {self.channels} kernel=1; sigmoid; mul {stem}")

    def separable(self):
        """A frozen one is fused into one op, where nothing before it is trained."""
        wide, frozen = 2 * self.channels, self.frozen()
        self.add(f"conv {wide} kernel=1 {frozen}; relu6")
        self.add(f"conv {wide} groups={wide} pad=1 {frozen}; relu6; conv 7 kernel=1 {frozen}")
        self.channels = 7
        self.add(self.row_norm())

    def transposed(self):
        groups, dilation = self.divisor(1, 1, 2, self.channels), self.pick([1, 2])
        kernel, pad = self.pick([1, 2, 3, 4]), "same"
        if self.seed % 12 == 1:
            kernel, pad = 3, f"{dilation} outpad=1"
        self.add(
            f"convtranspose {self.channels} kernel={kernel} stride=2 dilation={dilation} pad={pad} "
            f"groups={groups} {self.flag('bias')} init=normal std=0.3 {self.frozen()}"
        )
        self.add("batchnorm", f"groupnorm {groups} {self.eps()} {self.fixed('bias')}")
        self.activation()
        self.height, self.width = 2 * self.height, 2 * self.width

    def upsample(self):
        self.add(f"upsample 2 mode={self.pick(['nearest', 'bilinear'])}")
        self.height, self.width = self.height + 3, 2 * self.width + 1
        self.add(f"upsample size={self.height}x{self.width} mode=bilinear {self.flag('corners')}")
        self.add(f"groupnorm {self.divisor(1, 1, 2, self.channels)}")

    def move(self):
        area = self.height * self.width
        self.add(
            f"prelu init=0.1 {self.flag('shared')} {self.frozen()}",
            f"pad 1x0x0x2; shuffle {self.divisor(1, 2, 3, 4)}; crop 0x1x1x1",
            f"rearrange {self.channels}x{self.width}x{self.height} "
            f"axes={area}x{self.channels} order={self.pick(['0x1', '1x0'])}",
            *["logsoftmax"] * (self.seed % 8 == 2),
            f"scale init=0.2 {self.flag('bias')} {self.flag('shared')} {self.frozen()}",
        )
        self.height, self.width = self.width, self.height

    def head(self):
        """Returns the number of outputs. The result may be an image, or any layer's."""
        endings = "linear", "hidden", "softmax", "activation", "image"
        ending = endings[self.seed % len(endings)]
        if ending == "image":
            self.add("conv 2 kernel=1")
            return 2 * self.height * self.width
        if ending == "hidden":
            self.add("flatten; linear 19; relu; dropout 0.1; mirror")
        self.add("linear 3")
        if ending == "softmax":
            self.add("softmax")
        if ending == "activation":
            self.activation()
        return 3


def random_image_network(seed):
    own = _Images(seed)
    shape = own.channels, own.height, own.width
    if seed % 8 == 4:
        own.whiten()
    own.conv(ACTIVATIONS[seed % len(ACTIVATIONS)])
    blocks = [own.conv, own.halve, own.overlap, own.residual, own.concat, own.gate, own.separable]
    own.blocks(blocks, 3)
    if seed % 4 != 0:
        (own.transposed, own.move, own.upsample)[seed % 4 - 1]()
    return own.result(shape, own.head())


class _Sequences(_Builder):
    """Each block keeps the width."""

    def __init__(self, seed):
        super().__init__(seed)
        self.width = self.pick([6, 8, 12, 18])

    def attention(self):
        stem, heads = self.name_last(), self.pick([n for n in (1, 2, 3, 4) if self.width % n == 0])
        self.add(
            f"layernorm {self.flag('bias')} {self.eps()}; linear {3 * self.width}",
            f"attention {heads} {self.flag('causal')} dropout={self.pick([0, 0.2])}",
            f"linear {self.width}; add {stem}",
        )

    def dense(self):
        self.add(
            f"repeat {self.pick([1, 2])}; rmsnorm {self.eps()}; linear 19 {self.matrix()}",
            f"{self.pick(ACTIVATIONS)}; dropout 0.1; linear {self.width}; add start; end",
            "scale",
        )

    def recurrent(self):
        first, second = ("lstm", "gru") if self.seed // 6 % 2 else ("gru", "lstm")
        self.add(f"{first} {self.width} bidirectional=no {self.fixed('weight_hh_l0')}")
        stem = self.name_last()
        self.add(f"{second} {self.width // 2} bidirectional=yes; sigmoid; mul {stem}")

    def level(self):
        stem = self.name_last()
        self.add(
            f"pick last name={stem}.level; sub {stem}.level from={stem}; transpose; tanh",
            f"transpose; slice 1 {self.width - 2}; linear {self.width}; relevel {stem}.level",
        )

    def conv(self):
        pad, pool = self.pick(["causal", "same"]), self.pick(["maxpool", "avgpool"])
        self.add(f"conv {self.width} dilation={self.pick([1, 2])} pad={pad}")
        self.add(self.pick([self.batchnorm(), f"{pool} 3 stride=1 pad=1"]))
        self.activation()

    def resample(self):
        self.add(
            f"pad 2x1; conv {self.width} stride=2 pad=same; groupnorm 2",
            self.pick([f"convtranspose {self.width} stride=2 pad=same", "upsample 2 mode=linear"]),
            "crop 1x0; prelu; shuffle 2",
        )


def random_sequence_network(seed):
    """Where the input is one number, it is so many tokens below 11."""
    own = _Sequences(seed)
    width, steps = own.width, own.pick([5, 9, 17])
    tokens = (
        f"embedding {width} tokens=11 std=0.5 padding=3 frozen=no name=tokens; "
        f"positions steps={steps + 2} std=0.3 {own.fixed()}"
    )
    shape, first = [
        ((steps, 3), f"linear {width}"),
        ((steps,), tokens),
        ((2, 6, 4), f"conv {width} kernel=2 stride=2; sequence; classtoken std=0.3 {own.fixed()}"),
    ][seed // 2 % 3]
    own.add(first)
    own.blocks([own.attention, own.dense, own.recurrent, own.level, own.conv, own.resample], 3)
    own.add(own.pick(["pick first", "pick last", "avgpool global"]))
    own.add("linear 11 tie=tokens" if first == tokens else "linear 3")
    return own.result(shape, 11 if first == tokens else 3)


def random_list_network(seed):
    """From 12 bins on, ramps and the linear layer after them are one op."""
    own = _Builder(seed)
    inputs, bins = own.pick([4, 7]), (3, 12)[seed // 2 % 2]
    if seed % 2 == 0:
        own.add(f"ramps {inputs * (bins + 1)} bins={bins} height={own.pick([0.25, 0.5])} least=2")
    own.add(f"linear 12 {own.matrix('identity')}", own.pick([own.batchnorm(), own.row_norm()]))
    own.activation()
    own.add("linear 12 init=normal std=0.3 name=shared; tanh")
    own.add(f"linear 12 tie=shared {own.flag('bias')}")
    own.add(own.pick(["sequence steps=3; gru 4; flatten", "rearrange 3x2x2; conv 4 pad=1"]))
    if seed % 2 == 1:
        own.add("flatten; sequence steps=2; pick last")
    own.add("linear 3")
    return own.result((inputs,), 3)


def random_network(seed):
    """The description, the input's shape and the number of outputs. Any seed will do."""
    if seed % len(SEEDS) in SEQUENCE_SEEDS:
        return random_sequence_network(seed)
    return (random_list_network if seed % len(SEEDS) in LIST_SEEDS else random_image_network)(seed)
