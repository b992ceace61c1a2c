"""Seeded random descriptions: branches, odd sizes, strides, dilations and groups."""

import random

ACTIVATIONS = ["relu", "relu6", "leakyrelu slope=0.1", "tanh", "sigmoid", "gelu", "silu"]
ACTIVATIONS += [
    "hardswish",
    "hardsigmoid",
    "mish",
    "elu alpha=0.7",
    "selu",
    "gelu approximate=tanh",
]


class _Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.channels = self.random.choice([1, 2, 3])
        self.height, self.width = self.random.randint(7, 13), self.random.randint(7, 13)
        self.input = self.channels, self.height, self.width
        self.lines = ["input {}x{}x{}".format(*self.input)]

    def name_last(self):
        name = f"n{len(self.lines)}"
        self.lines[-1] += f" name={name}"
        return name

    def activation(self):
        self.lines.append(self.random.choice(ACTIVATIONS))

    def conv(self):
        pick = self.random.choice
        groups = pick([n for n in (1, 1, 2, 3, self.channels) if self.channels % n == 0])
        kernel, dilation = pick([1, 2, 3, 3, 5]), pick([1, 1, 2])
        stride = pick([1, 2]) if min(self.height, self.width) > 4 else 1
        self.channels = groups * pick([1, 2, 3] if groups > 3 else [3, 6, 8, 17])
        self.height, self.width = -(-self.height // stride), -(-self.width // stride)
        self.lines.append(
            f"conv {self.channels} kernel={kernel} stride={stride} dilation={dilation} "
            f"groups={groups} pad=same bias={pick(['yes', 'no'])}"
        )
        if self.random.random() < 0.4:
            self.lines.append("batchnorm")
        self.activation()

    def pool(self):
        if min(self.height, self.width) > 3:
            self.height, self.width = self.height // 2, self.width // 2
            self.lines.append(self.random.choice(["maxpool 2", "maxpool 2", "avgpool 2"]))
        self.lines.append("dropout 0.2")

    def residual(self):
        stem = self.name_last()
        self.lines += [f"conv {self.channels} pad=1", "batchnorm", f"add {stem}"]
        self.activation()

    def concat(self):
        stem = self.name_last()
        self.lines += ["maxpool 3 stride=1 pad=1", "conv 5 kernel=1", f"concat {stem}"]
        self.channels += 5

    def enlarge(self):
        pick = self.random.choice
        groups = pick([n for n in (1, 1, 2, self.channels) if self.channels % n == 0])
        transposed = (
            f"convtranspose {self.channels} kernel={pick([1, 2, 3, 4])} stride=2 pad=same "
            f"groups={groups} bias={pick(['yes', 'no'])}; batchnorm"
        )
        smooth = f"upsample 2 mode=bilinear corners={pick(['yes', 'no'])}"
        self.lines += [pick([transposed, transposed, smooth, "upsample 2"]), f"groupnorm {groups}"]
        self.activation()
        self.height, self.width = 2 * self.height, 2 * self.width

    def gate(self):
        stem = self.name_last()
        self.lines += ["avgpool global", f"conv {self.channels} kernel=1", "sigmoid", f"mul {stem}"]

    def move(self):
        pick, area = self.random.choice, self.height * self.width
        groups = pick([n for n in (1, 2, 3, 4) if self.channels % n == 0])
        self.lines += [
            f"{pick(['prelu', 'prelu shared=yes'])}; pad 1x0x0x2; shuffle {groups}; crop 0x1x1x1",
            f"rearrange {self.channels}x{self.width}x{self.height} "
            f"axes={area}x{self.channels} order={pick(['0x1', '1x0'])}",
            pick(["scale", "scale bias=no init=0.5", "logsoftmax; scale shared=yes"]),
        ]
        self.height, self.width = self.width, self.height

    def head(self):
        """Returns the number of outputs. The result may be an image, or any layer's."""
        ending = self.random.choice(["linear", "hidden", "softmax", "activation", "image"])
        if ending == "image":
            self.lines.append("conv 2 kernel=1")
            return 2 * self.height * self.width
        if ending == "hidden":
            self.lines += ["flatten", "linear 19", "relu", "dropout 0.1", "mirror"]
        self.lines.append("linear 3")
        if ending == "softmax":
            self.lines.append("softmax")
        if ending == "activation":
            self.activation()
        return 3


def random_network(seed):
    """The description, the input's shape and the number of outputs."""
    builder = _Builder(seed)
    builder.conv()
    blocks = [builder.conv, builder.pool, builder.residual, builder.concat, builder.gate]
    for block in builder.random.sample(blocks, 3):
        block()
    if seed % 2 == 1:
        builder.enlarge()
    if seed % 4 == 2:
        builder.move()
    outputs = builder.head()
    return "; ".join(builder.lines), builder.input, outputs


def _sequence_block(pick, width, name):
    """Some lines that keep a sequence's width. `name` is that of their input."""
    heads = pick([n for n in (1, 2, 3, 4) if width % n == 0])
    causal, norm = pick(["yes", "no"]), pick(["layernorm", "layernorm bias=no", "rmsnorm"])
    return pick(
        [
            f"{norm}; linear {3 * width}; attention {heads} causal={causal} "
            f"dropout={pick([0, 0.2])}; linear {width}; add {name}",
            f"{norm}; linear 19; {pick(ACTIVATIONS)}; dropout 0.1; linear {width}; add {name}",
            f"{pick(['lstm', 'gru'])} {width}",
            f"{pick(['lstm', 'gru'])} {width // 2} bidirectional=yes; mul {name}",
            f"pick last name={name}.level; sub {name}.level from={name}; transpose; tanh; "
            f"transpose; slice 1 {width - 2}; linear {width}; relevel {name}.level",
            f"conv {width} dilation={pick([1, 2])} pad={pick(['causal', 'same'])}; "
            f"{pick(['batchnorm', 'maxpool 3 stride=1 pad=1'])}; {pick(ACTIVATIONS)}",
        ]
    )


def random_sequence_network(seed):
    """As random_network(). Where the input is one number, it is so many tokens below 11."""
    pick = random.Random(seed).choice
    width, steps = pick([6, 8, 12, 18]), pick([5, 9, 17])
    shape, first = pick(
        [
            ((steps, 3), f"linear {width}"),
            ((steps,), f"embedding {width} tokens=11 std=0.5 name=tokens; positions"),
            ((2, 6, 4), f"conv {width} kernel=2 stride=2; sequence; classtoken"),
        ]
    )
    lines = ["input " + "x".join(map(str, shape)), first]
    for index in range(3):
        lines[-1] += f" name=n{index}"
        lines.append(_sequence_block(pick, width, f"n{index}"))
    is_tied = len(shape) == 1
    lines += [pick(["pick first", "pick last", "avgpool global"])]
    lines += ["linear 11 tie=tokens" if is_tied else "linear 3"]
    return "; ".join(lines), shape, 11 if is_tied else 3
