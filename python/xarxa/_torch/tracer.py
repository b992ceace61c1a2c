"""Runs a module, and follows each ATen operation that its input or its weights go through.

In inference mode a dispatch mode sees operations whole, such as `lstm` and `batch_norm`. PyTorch
itself computes the constants, and spells out what has no handler here.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import functions, masks, moves, norms, products, sequences, windows  # noqa: F401 (they fill HANDLERS)
from .graph import ELEMENTWISE, HANDLERS, MOVES, Call, Graph
from .memory import Memory, storage_of
from .noise import RANDOM, from_uniform
from .values import (
    Formula,
    Node,
    Place,
    Unsupported,
    Weight,
    flat_operands,
    is_learned,
    map_operands,
    moved,
)

_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (torch.__file__, __file__))
_READS_NUMBERS = {"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"}
_DRAWS = {"rand", "rand_like", "bernoulli"}


def _line() -> str:
    """The innermost of the module's own."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code is not Tracer.run.__code__:
        file = frame.f_code.co_filename
        if not file.startswith(_LIBRARIES):
            return f"{os.path.basename(file)}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def _has(values: dict[str, Any], kinds: Any) -> bool:
    return any(isinstance(each, kinds) for each in flat_operands(list(values.values())))


def _snapshot(value: Any) -> Any:
    """Of an operand that the operation is about to overwrite."""
    if isinstance(value, Weight):
        return replace(value, tensor=value.tensor.clone(), trace=value.indices)
    return value.clone() if isinstance(value, torch.Tensor) else value


class Tracer(TorchDispatchMode):
    def __init__(self, graph: Graph, weights: list[Weight], originals: dict[int, str]) -> None:
        """`originals` are the ids and names of the tensors that `weights` are copies of."""
        super().__init__()
        self.graph = graph
        self.places = [graph.place]
        self.problems: list[tuple[Place, str]] = []  #: whether or not the output depends on them
        self.counters: dict[str, int] = {}  #: what a step adds to each such buffer
        self.memory = Memory()
        self._originals = originals
        self._spelling = ""
        for weight in weights:
            self.memory.know(weight.tensor, weight)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled here, and importing the compiler takes seconds."""
        return False

    def run(self, function: Callable[[], Any]) -> Any:
        with torch.inference_mode(), torch.enable_grad(), self:
            return function()

    def value_of(self, tensor: Any) -> Any:
        if not isinstance(tensor, torch.Tensor):
            return tensor
        if id(tensor) in self._originals:
            raise Unsupported(
                f"\n  {self.graph.place}: it reaches '{self._originals[id(tensor)]}' through a "
                "lambda or a global, which a copy of the module does not follow; use a method"
            )
        if self.memory.is_stale(tensor):
            problem = "it reads a tensor of which a part or a view was changed in place; use cat()"
            return self.graph.refuse(problem, [], tensor.shape)
        return self.memory.value(tensor)

    def enter(self, operation: str) -> None:
        self.graph.place = replace(self.places[-1], line=_line(), operation=operation)

    def note_escape(self, tensor: Any) -> None:
        """The tensor's values leave PyTorch, where they cannot be followed."""
        value = self.value_of(tensor)
        if isinstance(value, Node) or is_learned(value):
            problem = "it gives Python the values of samples or of trained weights, which change"
        elif isinstance(value, Weight) and value.name in self.counters:
            problem = "it depends on the number of steps; give a batch norm a momentum"
        else:
            return
        self.problems.append((self.graph.place, problem))

    def detached(self, value: Any) -> Any:
        if (isinstance(value, Node) and value.learns) or is_learned(value):
            return self.graph.refuse(
                "it stops or changes a part of the gradient of trained weights (by detach(), "
                "no_grad() or a torch.autograd.Function), which xarxa cannot do",
                value,
                value.shape,
            )
        return value

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = func._schema.name.split("::")[-1].removesuffix("_")
        given = {
            each.name: args[i] if i < len(args) else kwargs.get(each.name, each.default_value)
            for i, each in enumerate(func._schema.arguments)
        }
        self.enter(self._spelling or name)
        takes_shape = name.startswith("new_") or (name.endswith("_like") and name not in _DRAWS)
        values = {key: map_operands(self.value_of, each) for key, each in given.items()}
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        if not is_random and (takes_shape or not _has(values, (Node, Weight, Formula))):
            return func(*args, **kwargs)
        if name in _READS_NUMBERS:
            for each in args:
                self.note_escape(each)
            return func(*args, **kwargs)
        if name not in HANDLERS and name != "detach":
            result = self._spell_out(name, func, args, kwargs)
            if result is not NotImplemented:
                return result
        written = [
            each.name
            for each in func._schema.arguments
            if each.alias_info and each.alias_info.is_write
        ]
        changes_shape = name in MOVES and bool(written)
        if written and not changes_shape and self._writes_state(name, values, written):
            return func(*args, **kwargs)
        if name == "detach" or not torch.is_grad_enabled():
            values = {key: map_operands(self.detached, each) for key, each in values.items()}
        values |= {key: map_operands(_snapshot, values[key]) for key in written}
        call = Call(name, values, func(*args, **kwargs))
        call.types = {key: each.dtype for key, each in given.items() if torch.is_tensor(each)}
        if name in MOVES | {"embedding", "detach"} and not _has(values, Node):
            results = self._move_weight(call, func, args, kwargs)
        else:
            results = self._compute(call, is_random)
        if results is NotImplemented:
            spelled = self._spell_out(name, func, args, kwargs)
            if spelled is not NotImplemented:
                return spelled
            results = self._refuse(call, "xarxa lacks it in this form")
        self._keep(call, results, bool(written) and not changes_shape)
        return call.result

    def _spell_out(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        outer, self._spelling = self._spelling, self._spelling or name
        try:
            with self:
                return func.decompose(*args, **kwargs)
        finally:
            self._spelling = outer

    def _writes_state(self, name: str, values: dict[str, Any], written: list[str]) -> bool:
        targets = flat_operands([values[key] for key in written])
        own = [
            each
            for each in targets
            if isinstance(each, Weight) and storage_of(each.tensor) == storage_of(each.whole)
        ]
        for weight in own:
            is_counter = weight.whole.dim() == 0 and not weight.whole.is_floating_point()
            if is_counter and name == "add" and isinstance(values["other"], int):
                self.counters[weight.name] = self.counters.get(weight.name, 0) + values["other"]
            else:
                self.problems.append((self.graph.place, f"it changes '{weight.name}'"))
        return bool(own)

    def _move_weight(self, call: Call, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not isinstance(call.x, (Weight, Formula)):
            return self._compute(call, False)
        if call.name in ("_to_copy", "detach"):
            keeps = call.result.is_floating_point() or not is_learned(call.x)
            if not keeps or call.result.dtype == torch.bool:
                return self._compute(call, False) if is_learned(call.x) else self._fold(call)
            if isinstance(call.x, Formula):
                return call.x
            return replace(call.x, tensor=call.result, trace=call.x.indices)
        if call.name == "embedding" and is_learned(call.x) and (args[1] == call.padding_idx).any():
            return self._refuse(call, "it looks up its padding by constant indices")
        operator = getattr(torch.ops.aten, call.name) if func._schema.is_mutable else func

        def move_of(index: int) -> Callable[[torch.Tensor], Any]:
            def move(tensor: torch.Tensor) -> Any:
                is_view = "view" in call.name
                source = tensor.contiguous() if is_view else tensor
                return flat_operands(operator(source, *args[1:], **kwargs))[index]

            return move

        results = flat_operands(call.result)
        if isinstance(call.x, Formula):
            return [moved(call.x, move_of(index)) for index in range(len(results))]
        return [call.x.moved(move_of(index), each) for index, each in enumerate(results)]

    def _fold(self, call: Call) -> None:
        for each in flat_operands(list(call.arguments.values())):
            if isinstance(each, Weight):
                self.graph.constant(each)
                self.note_escape(each.tensor)

    def _compute(self, call: Call, is_random: bool) -> Any:
        """None for constants."""
        leaves = flat_operands(list(call.arguments.values()))
        has_samples = _has(call.arguments, Node)
        is_idle = call.train is False or call.p == 0 or call.dropout_p == 0
        if not has_samples and not any(map(is_learned, leaves)) and (is_idle or not is_random):
            self._fold(call)
            return None
        handler = HANDLERS.get(call.name)
        if call.name in ELEMENTWISE and handler and not has_samples:
            return self._postpone(call)
        try:
            if call.name == "detach":
                return call.x
            coins = from_uniform(self.graph, call)
            if coins or not handler:
                return coins or self._refuse(call, RANDOM if is_random else "xarxa lacks it")
            if call.name in MOVES and not isinstance(call.x, Node):
                raise Unsupported(
                    "xarxa picks by indices that depend on the input only in Embedding"
                )
            return handler(self.graph, call)
        except Unsupported as reason:
            return self._refuse(call, str(reason))
        except Exception as error:  # which trace() would take for the module's own
            problem = f"xarxa cannot follow it in this form ({error!r})"
            raise Unsupported(f"\n  {self.graph.place}: {problem}") from error

    def _postpone(self, call: Call) -> Formula:
        def compute(operands: list[Any]) -> Any:
            shapes = [getattr(each, "shape", ()) for each in operands]
            result = torch.empty(torch.broadcast_shapes(*shapes), device="meta")
            again = Call(call.name, dict(zip(call.arguments, operands, strict=True)), result)
            return HANDLERS[call.name](self.graph, again)

        return Formula(compute, list(call.arguments.values()), call.shape)

    def _refuse(self, call: Call, reason: str) -> list[Node | None]:
        operands = list(call.arguments.values())
        return [
            self.graph.refuse(reason, operands, each.shape) if torch.is_tensor(each) else None
            for each in flat_operands(call.result)
        ]

    def _keep(self, call: Call, results: Any, is_write: bool) -> None:
        for tensor, value in zip(flat_operands(call.result), flat_operands(results), strict=False):
            if isinstance(tensor, torch.Tensor) and (is_write or value is not None):
                self.memory.know(tensor, value, is_write and value is not None)
