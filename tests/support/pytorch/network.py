"""Reads a description, and links its layers."""

import itertools
import re

import torch
from torch import nn

from .layers import JOINS, LAYERS, Function, Mirror


def _statements(description):
    """Each one's kind, arguments and options."""
    for text in re.split("[;\n]", re.sub("#.*", "", description)):
        if words := text.split():
            options = dict(word.split("=") for word in words if "=" in word)
            yield words[0], [word for word in words[1:] if "=" not in word], options


def _round_of(block, prefix, layers, is_named):
    """Adds a round of a block's statements to `layers`, with their whole names."""
    names = {"start": layers[-1][2].get("name", str(len(layers) - 1)) if layers else "input"}
    for kind, arguments, given in block:
        options = {
            key: names.get(value, value) if key in ("from", "tie") else value
            for key, value in given.items()
        }
        sources = [names.get(name, name) for name in arguments]
        if "name" in given:
            options["name"] = names[given["name"]] = f"{prefix}.{given['name']}"
        layers.append((kind, sources if kind in JOINS else arguments, options))
    if is_named:
        layers[-1][2].setdefault("name", prefix)


def _unrolled(statements):
    layers, blocks = [], 0
    for kind, arguments, options in statements:
        if kind != "repeat":
            layers.append((kind, arguments, options))
            continue
        blocks += 1
        block = list(itertools.takewhile(lambda each: each[0] != "end", statements))
        for index in range(int(arguments[0])):
            prefix = f"{options.get('name', f'block{blocks}')}.{index}"
            _round_of(block, prefix, layers, "name" in options)
    return layers


class Network(nn.Module):
    """A description that has its `input`. Its state_dict has the names of xarxa's model file."""

    def __init__(self, description):
        super().__init__()
        statements = _statements(description)
        _, (size,), _ = next(statements)
        self.input_shape = tuple(int(each) for each in size.split("x"))
        self.steps = []
        self.stateless = nn.ModuleList()
        values, previous = {"input": torch.zeros(2, *self.input_shape)}, "input"
        self.tokens = 0
        for position, (kind, arguments, options) in enumerate(_unrolled(statements)):
            options.pop("init", None)
            options.pop("std", None)
            frozen = options.pop("frozen", "no").split(",")
            self.tokens = int(options.get("tokens", self.tokens))
            if "tie" in options:
                options["tie"] = self.get_submodule(options["tie"])
            name, sources = options.pop("name", str(position)), [options.pop("from", previous)]
            if kind in JOINS:
                layer, sources = Function(JOINS[kind]), sources + arguments
            elif "reuse" in options:  # with the same options
                layer = Function(self.get_submodule(options["reuse"]).__call__)
            else:
                layer = LAYERS[kind](values[sources[0]], *arguments, **options)
            values[name] = layer.eval()(*(values[source] for source in sources))
            for tensor, weights in layer.named_parameters():
                weights.requires_grad_(frozen != ["yes"] and tensor not in frozen)
            self._register(name, layer)
            self.steps.append((name, layer, sources))
            previous = name
        self.output_size = values[previous][0].numel()
        self.output_steps = values[previous].shape[1] if values[previous].dim() == 3 else 0
        self.train()

    def _register(self, name, layer):
        if not layer.state_dict():  # its name may also be a prefix of others', as in a ResNet
            self.stateless.append(layer)
            return
        *parents, last = name.split(".")
        holder = self
        for parent in parents:
            if not hasattr(holder, parent):
                holder.add_module(parent, nn.Module())
            holder = getattr(holder, parent)
        holder.add_module(last, layer)

    def _run(self, x, steps):
        values = {"input": x}
        for position, (name, layer, sources) in enumerate(steps):
            x = layer(*(values[source] for source in sources))
            if isinstance(layer, Mirror) and not self.training:
                x = (x + self._run(values["input"].flip(3), steps[:position])[sources[0]]) / 2
            values[name] = x
        return values

    def forward(self, x):
        x = self._run(x, self.steps)[self.steps[-1][0]]
        return x if self.output_steps else x.flatten(1)
