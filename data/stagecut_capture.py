"""Profile a PyTorch model for stagecut, and run the plan. This file needs only PyTorch.

    from stagecut_capture import capture
    capture(model, example_inputs, "model.json")

Then run `stagecut model.json`. `Pipeline` trains with what `--export torch` prints. See
stagecut-capture(7).

Each module's beginning and end cuts the forward pass into stretches, so that every operator lies
in exactly one. Separate runs find the data flow and operators, the saved tensors and the times of
the stretches, which are then gathered into layers.
"""

from __future__ import annotations

import bisect
import contextlib
import copy
import functools
import json
import math
import os
import platform
import random
import re
import statistics
import sys
import time
import warnings
import weakref
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import torch
import torch.distributed as dist
import torch.utils.checkpoint
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

__all__ = ["Pipeline", "capture"]

_LISTS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_PRECISIONS = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
_NUMBER = re.compile("^(layer|block)_(idx|index|id|number|num)$")
_CHECKPOINT = "_checkpoint_without_reentrant_generator"

_T = TypeVar("_T")
_Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def capture(
    model: nn.Module,
    inputs: Any,
    file: str | os.PathLike[str] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    loss: Callable[[Any], Tensor] | None = None,
    depth: int | None = None,
    classes: Iterable[type | str] = (),
    batch_size: int | None = None,
    repeats: int = 11,
) -> dict[str, Any]:
    """Measure training steps of `model`, write the profile to `file` if given, and return it.

    inputs      one micro-batch: a tensor, a tuple of arguments or a dict of keyword arguments
    kwargs      further keyword arguments
    loss        gives the loss from the model's output. By default the output's own `loss` is
                used, or else every output gets a gradient
    depth       a module whose dotted path has this many parts is one layer
    classes     so is a module of one of these classes, or class names. With neither `depth` nor
                `classes`, so is each repeated block of a Sequential or ModuleList
    batch_size  by default the first dimension of the first input
    repeats     timed steps, of which each layer gets its median

    A model on the meta device is not timed: stagecut estimates its times from its operators.
    The model, its gradients, the inputs and the random number generators are left as they were.
    """
    if repeats < 1 or (depth is not None and depth < 1):
        raise ValueError("repeats and depth must be at least 1")
    example = _arguments(inputs, kwargs)
    classes = (classes,) if isinstance(classes, (type, str)) else tuple(classes)
    if batch_size is None:
        batch_size = next((len(t) for t in _tensors(example) if t.dim()), None)
    whole = _whole_modules(model, depth, classes)
    with _borrowed(model, example) as keeper:
        step = _Step(model, example, loss, whole, keeper, batch_size)
        if not model.training:  # else keep the parts that the user has put in eval mode
            model.train()
        if not keeper.on_meta:
            step.trace()  # the first run may fill caches
        trace = keeper.attempt(step.trace)
        layers, times = _gather(trace), []
        if not keeper.on_meta:
            step.measure_saved(trace)
            step.measure_times(trace)  # warms up without our instruments
            times = [step.measure_times(trace) for _ in range(repeats)]
    profile = _profile(step, trace, layers, times)
    if file is not None:
        Path(file).write_text(_json_text(profile), encoding="ascii")
    return profile


def _arguments(inputs: Any, kwargs: Mapping[str, Any] | None) -> _Arguments:
    args = () if isinstance(inputs, Mapping) else inputs if type(inputs) is tuple else (inputs,)
    return args, {**(inputs if isinstance(inputs, Mapping) else {}), **(kwargs or {})}


def _json_text(profile: dict[str, Any]) -> str:
    """With a line for each layer and each operator."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(text, value)) + "]"
        return json.dumps(value)

    return "{" + ",\n ".join(f'"{key}": {text(value)}' for key, value in profile.items()) + "}\n"


def _eager() -> Any:
    """Compiled code has no module boundaries."""
    stance = getattr(torch.compiler, "set_stance", None)
    return stance("force_eager") if stance else contextlib.nullcontext()


def _whole_modules(
    model: nn.Module, depth: int | None, classes: tuple[type | str, ...]
) -> set[str]:
    """The paths of the modules that are not looked into."""
    whole, matched = set(), set()
    for path, module in model.named_modules():
        matches = {c for c in classes for t in type(module).__mro__ if c in (t, t.__name__)}
        matched |= matches
        is_leaf = all(name == "parametrizations" for name, _ in module.named_children())
        if is_leaf or (path and (matches or (depth and path.count(".") + 1 >= depth))):
            whole.add(path)
        elif isinstance(module, _LISTS) and not depth and not classes:
            kinds = Counter(type(child) for child in module.children())
            for name, child in module.named_children():
                if kinds[type(child)] > 1 and not isinstance(child, _LISTS):
                    whole.add(f"{path}.{name}" if path else name)
    if set(classes) - matched:
        raise ValueError(f"the model has no module of class {(set(classes) - matched).pop()}")
    return whole


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (Mapping, list, tuple)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(item)
    elif is_dataclass(value):
        yield from _tensors([getattr(value, f.name, None) for f in fields(value)])


def _bytes(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def _is_plain(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _storage(tensor: Tensor) -> Hashable:
    """Names a tensor's memory without keeping it alive. The name is never used again."""
    return StorageWeakRef(tensor.untyped_storage()) if _is_plain(tensor) else id(tensor)


def _view(tensor: Tensor) -> Hashable:
    if not _is_plain(tensor):
        return _storage(tensor)
    return _storage(tensor), tensor.storage_offset(), tensor.shape, tensor.stride()


def _is_empty(tensor: Tensor) -> bool:
    """Whether it has a shape and no values."""
    return tensor.is_meta or isinstance(tensor, FakeTensor)


def _meta_like(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _named_arguments(func: Any, args: Any, kwargs: Any) -> tuple[dict[str, Any], list[Tensor]]:
    """An operator's arguments by name, and the tensors that it writes to."""
    formals = func._schema.arguments
    given = {**{formal.name: arg for formal, arg in zip(formals, args)}, **kwargs}
    written = [given.get(f.name) for f in formals if f.alias_info and f.alias_info.is_write]
    return given, list(_tensors(written))


def _replaced(value: _T, tensors: Iterable[tuple[Tensor, Tensor]]) -> _T:
    """A deep copy, with the second of each pair in place of the first."""
    return copy.deepcopy(value, {id(old): new for old, new in tensors})


def _nodes_behind(ends: list[Any]) -> set[Any]:
    seen, pending = set(), list(ends)
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [before for before, _ in node.next_functions]
    return seen


def _own_loss(output: Any) -> Tensor | None:
    own = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    return own if isinstance(own, Tensor) else None


@contextlib.contextmanager
def _wrapping(
    modules: Mapping[str, nn.Module], call: Callable[[str, Any, Any, Any], Any]
) -> Iterator[None]:
    """Has call(path, forward, args, kwargs) run these modules. It wraps `forward`, as PyTorch's
    split points do, so that both mean the same place."""

    def wrap(path: str, forward: Callable[..., Any]) -> Callable[..., Any]:
        return functools.wraps(forward)(lambda *args, **kwargs: call(path, forward, args, kwargs))

    with contextlib.ExitStack() as undo:
        for path, module in modules.items():
            own = module.__dict__
            if "forward" in own:
                undo.callback(own.__setitem__, "forward", own["forward"])
            else:
                undo.callback(own.pop, "forward")
            own["forward"] = wrap(path, module.forward)
        yield


@contextlib.contextmanager
def _checkpointing(region: Callable[..., Iterator[None]]) -> Iterator[None]:
    """Has this generator, which yields once, surround each checkpointed function in place of
    PyTorch's own. The reentrant kind becomes the other."""
    module = torch.utils.checkpoint

    def reentrant(function: Any, preserve: bool, *args: Any) -> Any:
        return module.checkpoint(function, *args, use_reentrant=False, preserve_rng_state=preserve)

    applying = patch.object(module.CheckpointFunction, "apply", reentrant)
    with applying, patch.object(module, _CHECKPOINT, region):
        yield


class _StandIns(TorchDispatchMode):
    """Gives meta tensors the values that a model's Python asks for, as with item() or nonzero().

    Masks, positions and indices are computed on the CPU as well. Where they depend on values that
    nobody has, integers are taken to be 1 and reals to be random, so that experts get even loads.
    """

    MOST_ELEMENTS, MOST_REALS = 1 << 26, 1 << 20
    NEVER_ASKED = re.compile("pool|dropout|attention|empty")

    def __init__(self, reversed_answers: set[int]) -> None:
        super().__init__()
        self.values: dict[Any, torch.UntypedStorage] = {}  # by storage
        self.guessed: set[Hashable] = set()
        self.reversed_answers, self.answers = reversed_answers, 0

    def knows(self, tensor: Tensor) -> bool:
        return not tensor.is_meta or _storage(tensor) in self.values

    def value(self, tensor: Tensor) -> Tensor:
        if not tensor.is_meta:
            return tensor
        empty = torch.empty(0, dtype=tensor.dtype, device="cpu")
        if self.knows(tensor):
            storage = self.values[_storage(tensor)]
            return empty.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        shape = tensor.shape if tensor.numel() <= self.MOST_ELEMENTS // 4 else tensor.shape[-1:]
        if not tensor.is_floating_point():
            return empty.new_ones(shape).expand(tensor.shape)
        alike = torch.Generator().manual_seed(0)  # for like layers
        return empty.new_empty(shape).normal_(generator=alike).expand(tensor.shape)

    def remember(self, tensor: Tensor, value: Tensor, guessed: bool) -> None:
        size_bytes = tensor.untyped_storage().nbytes()
        if size_bytes > 8 * self.MOST_ELEMENTS:
            return
        if not self.knows(tensor):
            self.values = {key: data for key, data in self.values.items() if not key.expired()}
            zeros = torch.zeros(size_bytes, dtype=torch.uint8, device="cpu")
            self.values[_storage(tensor)] = zeros.untyped_storage()
        self.value(tensor).copy_(value)
        if guessed:
            self.guessed.add(_storage(tensor))

    def evaluate(self, func: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = tree_map_only(Tensor, self.value, (args, kwargs))
        if "histc" in func.__name__:  # which counts integers only on a GPU
            return func(args[0].float(), *args[1:], **kwargs)
        return func(*args, **{**kwargs, **({"device": "cpu"} if kwargs.get("device") else {})})

    def is_worth(self, func: Any, read: list[Tensor], made: list[Tensor]) -> bool:
        most = max((tensor.numel() for tensor in (*read, *made)), default=0)
        if not made or most > self.MOST_ELEMENTS or self.NEVER_ASKED.search(func.__name__):
            return False
        if not all(tensor.is_floating_point() or tensor.is_complex() for tensor in made):
            return True
        return most <= self.MOST_REALS and all(map(self.knows, read))

    def answer(self, func: Any, args: Any, kwargs: Any, guessed: bool) -> Any:
        """For an operator that cannot run without values."""
        if "grouped_mm" in func.__name__:  # which on the meta device takes only bf16
            return func(args[0].bfloat16(), args[1].bfloat16(), *args[2:]).to(args[0].dtype)
        if max(tensor.numel() for tensor in _tensors((args, kwargs))) > 16 * self.MOST_ELEMENTS:
            raise NotImplementedError(f"{func} needs values, and its tensors are too large")
        result = self.evaluate(func, args, kwargs)
        if isinstance(result, bool) and guessed:
            self.answers += 1
            return result != (self.answers in self.reversed_answers)
        if str(kwargs.get("device")) == "cpu":
            return result
        output = tree_map_only(Tensor, _meta_like, result)
        for tensor, value in zip(_tensors(output), _tensors(result)):
            if not tensor.is_floating_point():
                self.remember(tensor, value, guessed)
        return output

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        read = list(_tensors((args, kwargs)))
        if not any(tensor.is_meta for tensor in read) and str(kwargs.get("device")) != "meta":
            return func(*args, **kwargs)
        guessed = any(not self.knows(t) or _storage(t) in self.guessed for t in read)
        moved = tree_map_only(Tensor, lambda t: t if t.is_meta else _meta_like(t), (args, kwargs))
        try:
            output = func(*moved[0], **moved[1])
        except RuntimeError:
            return self.answer(func, args, kwargs, guessed)
        written, sources = _named_arguments(func, *moved)[1], {_storage(t) for t in read}
        made = list(_tensors(output))
        if not written and all(_storage(tensor) in sources for tensor in made):
            return output
        if self.is_worth(func, read, made):
            with contextlib.suppress(RuntimeError, IndexError):  # a stand-in may be out of range
                for tensor, value in zip(made, _tensors(self.evaluate(func, args, kwargs))):
                    self.remember(tensor, value, guessed)
                return output
        for tensor in written:
            self.values.pop(_storage(tensor), None)
        return output


class _Keeper:
    """Remembers what a training step may change, and puts it back."""

    MOST_REVERSALS = 8

    def __init__(self, model: nn.Module, example: _Arguments) -> None:
        tensors = [*model.parameters(), *model.buffers(), *_tensors(example)]
        if any(nn.parameter.is_lazy(tensor) for tensor in tensors):
            raise ValueError("the model has lazy modules: run it once first")
        self.example, self.on_meta = example, any(map(_is_empty, tensors))
        self.devices = {t.device for t in tensors if t.device.type != "cpu" and not self.on_meta}
        self.attributes = [(vars(module), dict(vars(module))) for module in model.modules()]
        self.containers = [
            (value, value.copy())
            for _, attributes in self.attributes
            for value in attributes.values()
            if type(value) in (dict, OrderedDict, defaultdict, list, set)
        ]
        if self.on_meta:
            self.move_to_meta(model)
        self.data = [(t, t.data) for t in (*model.parameters(), *model.buffers())]
        # Batch norm writes to its buffers unannounced. Weights are copied only if written to.
        self.values = [(buffer.data, buffer.data.clone()) for buffer in model.buffers()]
        self.unwritten = defaultdict(list)
        for parameter in model.parameters():
            self.unwritten[_storage(parameter)].append(parameter.data)
        self.gradients: dict[int, tuple[Tensor, Tensor | None]] = {
            id(parameter): (parameter, parameter.grad) for parameter in model.parameters()
        }
        self.generators: list[tuple[Callable[..., Any], tuple[Any, ...]]] = [
            (random.setstate, (random.getstate(),)),
            (torch.set_rng_state, (torch.get_rng_state(),)),
        ]
        if numpy := sys.modules.get("numpy"):
            self.generators.append((numpy.random.set_state, (numpy.random.get_state(),)))
        for device in self.devices:
            backend = getattr(torch, device.type)
            self.generators.append((backend.set_rng_state, (backend.get_rng_state(device), device)))

    def move_to_meta(self, model: nn.Module) -> None:
        """Real buffers stay as they are, since their values may be asked for."""
        moved = {p: nn.Parameter(_meta_like(p), p.requires_grad) for p in model.parameters()}
        for module in model.modules():
            module._parameters.update(
                {n: moved[p] for n, p in module._parameters.items() if p is not None}
            )
            fakes = {n: b for n, b in module._buffers.items() if isinstance(b, FakeTensor)}
            module._buffers.update({name: _meta_like(fake) for name, fake in fakes.items()})

    def inputs(self) -> Any:
        """Begins a step: gives copies of the inputs, which the model may write to."""

        def copied(tensor: Tensor) -> Tensor:
            data = _meta_like(tensor) if _is_empty(tensor) else tensor.detach()
            data = data.to("meta" if self.on_meta else data.device, copy=True)
            return data.requires_grad_(tensor.requires_grad).clone()

        self.rewind()
        torch.clear_autocast_cache()  # every real step casts its weights anew
        return tree_map_only(Tensor, copied, self.example)

    def attempt(self, run: Callable[[], _T]) -> _T:
        """On the meta device, a model that checks its data may fail on a guess. It then gets the
        other answer."""
        if not self.on_meta:
            return run()
        reversed_answers: set[int] = set()
        failures: list[Exception] = []
        while len(failures) <= self.MOST_REVERSALS:
            stand_ins = _StandIns(reversed_answers)
            try:
                with stand_ins:
                    return run()
            except Exception as failure:
                failures.append(failure)
            if stand_ins.answers <= max(reversed_answers, default=0):
                break
            reversed_answers.add(stand_ins.answers)
        raise RuntimeError(
            f"the model failed on the meta device: {failures[0]!r}. If it reads the values of "
            "an input, such as an image's grid, give that input on the CPU"
        ) from failures[0]

    def before_write(self, tensor: Tensor) -> None:
        self.values += [(data, data.clone()) for data in self.unwritten.pop(_storage(tensor), [])]

    def before_backward(self, leaves: Iterable[Tensor]) -> None:
        """Drops the last step's gradients. Dropped before forward, they would let the CPU's
        allocator return more of its heap, and add page faults to the times."""
        for leaf in leaves:
            self.gradients.setdefault(id(leaf), (leaf, leaf.grad))
        for leaf, _ in self.gradients.values():
            leaf.grad = None

    def rewind(self) -> None:
        """Makes the next step take the same course as the last."""
        for set_state, state in self.generators:
            set_state(*state)

    def close(self) -> None:
        self.rewind()
        for container, items in (*self.attributes, *self.containers):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(items)
        for data, value in self.values:
            if not data.is_meta and not (_is_plain(data) and torch.equal(data, value)):
                data.copy_(value)
        for tensor, data in self.data:
            tensor.data = data
        for leaf, gradient in self.gradients.values():
            leaf.grad = gradient


@contextlib.contextmanager
def _borrowed(model: nn.Module, example: _Arguments) -> Iterator[_Keeper]:
    """Lets a model run eagerly and with gradients, and leaves it as it was."""
    with torch.inference_mode(False), torch.enable_grad(), _eager(), unset_fake_temporarily():
        keeper = _Keeper(model, example)
        with contextlib.closing(keeper):
            yield keeper


class _Clock:
    """Marks times in a step. One GPU gets events in its stream, so that the marks do not stall it;
    any other accelerator is waited for at each mark."""

    def __init__(self, devices: set[torch.device]) -> None:
        self.devices = devices
        self.gpu = next((d for d in devices if d.type == "cuda" and len(devices) == 1), None)

    def wait(self) -> None:
        for device in self.devices:
            backend = getattr(torch, device.type)
            backend.synchronize(*(() if device.type == "mps" else (device,)))

    def mark(self) -> Any:
        if self.gpu is None:
            self.wait()
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self.gpu))
        return event

    def intervals_ms(self, marks: list[Any]) -> list[float]:
        self.wait()
        pairs = zip(marks, marks[1:])
        return [1000 * (b - a) if self.gpu is None else a.elapsed_time(b) for a, b in pairs]

    def device_name(self) -> str:
        for device in sorted(self.devices, key=str):
            name = getattr(getattr(torch, device.type), "get_device_name", None)
            return str(name(device)) if name else device.type
        with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
            for line in lines:
                if line.startswith("model name"):
                    return "CPU " + line.partition(":")[2].strip()
        return "CPU " + platform.machine()


_PRODUCT = re.compile(r"(^|_)(add|badd)?b?m[mv]($|_)")
_HEAVY = re.compile(_PRODUCT.pattern + "|convolution|scaled_dot_product|rnn")
_GATHERS = re.compile("embedding|index$|index_select|gather|take|nll_loss|masked_select")
_SCATTERS = re.compile("(index_|scatter|put).*_$")
_READS_NOTHING = re.compile("_like$|^new_|^fill_$|^zero_$")


def _product_shape(left: Tensor, right: Tensor, weight_first: bool) -> list[float]:
    count, inner = len(right) if right.dim() == 3 else 1, left.shape[-1]
    sides = [left.numel() / inner / count, right.numel() / inner / count]
    return [count, sides[weight_first], inner, sides[not weight_first]]


def _convolution_shape(given: dict[str, Any], output: Tensor) -> list[float]:
    """As the product that it amounts to."""
    weight, groups = given["weight"], given["groups"]
    narrow = given["input"] if given["transposed"] else output
    return [groups, narrow.numel() / len(weight), math.prod(weight.shape[1:]), len(weight) / groups]


def _attention(given: dict[str, Any]) -> dict[str, Any]:
    query, value = given["query"], given["value"]
    queries, width, keys = query.shape[-2], query.shape[-1], value.shape[-2]
    count = math.prod(query.shape[:-2])
    seen = min(queries, keys)
    return {
        "name": "attention",
        "kind": "attention",
        "shape": [count, queries, width, keys],
        "flops": 2 * count * queries * keys * (width + value.shape[-1]),
        "masked": 1 - seen * (queries - seen / 2) / queries / keys if given.get("is_causal") else 0,
    }


def _spanned_bytes(tensor: Tensor) -> int:
    """What a kernel touches of it: an expanded dimension counts once."""
    if not _is_plain(tensor):
        return 0
    lengths = (n if step else min(n, 1) for n, step in zip(tensor.shape, tensor.stride()))
    return math.prod(lengths) * tensor.element_size()


def _traffic(op: str, read: list[Tensor], made: list[Tensor]) -> list[tuple[Tensor, int]]:
    """The bytes that a kernel moves of each tensor."""
    if "empty" in op:
        return []
    read = [] if _READS_NOTHING.search(op) else read[1:] if op == "copy_" else read
    limits = made if _GATHERS.match(op) and "backward" not in op else []
    limits = read[1:] if _SCATTERS.search(op) else limits
    most = max(map(_spanned_bytes, limits), default=sys.maxsize)
    return [(tensor, min(_spanned_bytes(tensor), most)) for tensor in (*read, *made)]


def _no_bytes() -> list[int]:
    return [0, 0, 0, 0]


@dataclass(eq=False)
class _Operator:
    """A call of one of ATen's. Its sizes are lists, as in the profile."""

    entry: dict[str, Any]
    stretch: int
    sequence: int  # of the next autograd node
    region: int | None  # the checkpointed function that it is in
    batched: bool = True
    is_view: bool = False
    in_function: bool = False  # a custom one, whose operators have one node among them
    weights: list[str] = field(default_factory=list)  # that it reads
    derived: list[str] = field(default_factory=list)  # that its operands were made from
    unbatched_counts: set[int] = field(default_factory=set)  # the elements of such operands
    has_backward: bool = False
    backward: list[int] = field(default_factory=_no_bytes)
    beside: list[int] = field(default_factory=_no_bytes)  # the backward that is no product's
    saved: list[int] = field(default_factory=_no_bytes)


@dataclass(eq=False)
class _Saved:
    """What autograd keeps of a tensor."""

    tensor: Tensor
    owner: int  # a stretch or an autograd node
    storage: Hashable = None
    size_bytes: int = 0
    term: int = 0
    layout: Tensor | None = None  # where the values were dropped


class _Operators:
    """Lists a step's operators, with their work in both passes and what they save."""

    def __init__(self, model: nn.Module, inputs: list[Tensor], batch_size: int | None) -> None:
        self.batch_size = batch_size or 1
        self.parameters = dict(model.named_parameters())
        counts: Counter[torch.dtype] = Counter({torch.float32: 0})
        for tensor in self.parameters.values() or inputs:
            counts[tensor.dtype] += tensor.numel() if tensor.dtype in _PRECISIONS else 0
        self.precision = counts.most_common(1)[0][0]
        self.lasting: dict[Hashable, list[str]] = {_storage(b): [] for b in model.buffers()}
        for name, parameter in self.parameters.items():
            self.lasting.setdefault(_storage(parameter), []).append(name)
        self.derived: dict[Hashable, list[str]] = {}  # from those alone, as by a cast
        self.batched = {_storage(tensor) for tensor in inputs if tensor.dim()}
        self.items: list[_Operator] = []
        self.sequences: list[int] = []
        self.saved: list[weakref.ref[_Saved]] = []
        self.region: int | None = None
        self.region_inputs: list[list[_Saved]] = []
        self.keepers: list[_Operator] = []  # of those
        self.recomputed: set[int | None] = set()

    def is_batched(self, tensor: Tensor) -> bool:
        storage = _storage(tensor)
        if storage in self.batched or storage in self.lasting or storage in self.derived:
            return storage in self.batched
        return self.batch_size > 1 and _is_plain(tensor) and tensor.shape[:1] == (self.batch_size,)

    def term(self, tensor: Tensor, batched: bool) -> int:
        return (tensor.dtype != self.precision) + 2 * (not batched)

    def size(self, parts: Iterable[tuple[Tensor, int]]) -> list[int]:
        size = _no_bytes()
        for tensor, size_bytes in parts:
            size[self.term(tensor, self.is_batched(tensor))] += size_bytes
        return size

    def weights_in(self, tensor: Tensor) -> list[str]:
        """Several may lie in one storage, as those of cuDNN's LSTM do."""
        names = self.lasting.get(_storage(tensor), [])
        if len(names) > 1:
            start = tensor.storage_offset()
            starts = [(self.parameters[name].storage_offset(), name) for name in names]
            return [max((pair for pair in starts if pair[0] <= start), default=starts[0])[1]]
        return names

    def work(self, op: str, given: dict[str, Any], read: list[Tensor], made: list[Tensor]) -> Any:
        """The kind, shape and FLOPs of an operator, and the type of its operands."""
        if not made or not all(_is_plain(t) for t in (*read, *made)) or not made[0].numel():
            return {}
        kind, operand = "product", read[0] if read else made[0]
        if "scaled_dot_product" in op:
            return {**_attention(given), "dtype": self.dtype_name(operand.dtype)}
        if op in ("convolution", "_convolution"):
            kind, shape = "convolution", _convolution_shape(given, made[0])
        elif _PRODUCT.search(op) and len(read) > 1 and read["add" in op].numel():
            left, right = read[1:3] if "add" in op else read[:2]
            operand, weight_first = left, self.is_batched(right) and not self.is_batched(left)
            shape = _product_shape(left, right, weight_first)
        elif op.endswith(("_rnn", "_rnn_layer")):
            width = operand.shape[-1]
            weights = sum(t.numel() for t in read if t.dim() == 2 and self.weights_in(t))
            shape = [1, operand.numel() / width, width, max(weights, 1) / width]
        else:
            width = made[0].shape[-1] if made[0].dim() else 1
            return {"shape": [1, made[0].numel() // width, 0, width]}
        flops, shape = round(2 * math.prod(shape)), [int(n) if n == int(n) else n for n in shape]
        return {
            "kind": kind,
            "dtype": self.dtype_name(operand.dtype),
            "shape": shape,
            "flops": flops,
        }

    def dtype_name(self, dtype: torch.dtype) -> str | None:
        """None for the model's own. A type that stagecut lacks counts as several of another."""
        if dtype == self.precision:
            return None
        narrow = "fp8" if dtype.is_floating_point else "int8"
        return _PRECISIONS.get(dtype, "fp32" if dtype.itemsize >= 4 else narrow)

    def follow(self, read: list[Tensor], made: list[Tensor]) -> bool:
        """Whether the results grow with the batch."""
        batched = any(map(self.is_batched, read))
        sources = [n for t in read for n in self.weights_in(t) or self.derived.get(_storage(t), [])]
        for tensor in made:
            if batched and _storage(tensor) not in self.lasting:
                self.batched.add(_storage(tensor))
            elif sources and tensor.numel() <= sum(t.numel() for t in read):
                self.derived[_storage(tensor)] = sources
        return batched or any(map(self.is_batched, made))

    def forward(self, op: str, given: dict[str, Any], made: list[Tensor], stretch: int) -> None:
        """`made` is empty for a view."""
        read = list(_tensors(given))
        sequence = torch._C._autograd._get_sequence_nr()
        item = _Operator({"op": op}, stretch, sequence, self.region, is_view=not made)
        item.in_function = not torch._C._is_fwd_grad_enabled()
        item.batched = self.follow(read, made)
        item.unbatched_counts = {t.numel() for t in read if not self.is_batched(t)}
        item.unbatched_counts -= {t.numel() for t in (*read, *made) if self.is_batched(t)}
        if made:
            shapes = [
                list(t.shape) if isinstance(t, Tensor) and _is_plain(t) else []
                for t in given.values()
            ]
            item.entry.update(
                self.work(op, given, read, made),
                shapes=str(shapes[:3]),
                forward=self.size(_traffic(op, read, made)),
                result=self.size((t, _spanned_bytes(t)) for t in made),
                unbatched=not item.batched,
            )
            item.weights = list(dict.fromkeys(n for t in read for n in self.weights_in(t)))
            item.derived = [name for t in read for name in self.derived.get(_storage(t), [])]
        self.items.append(item)
        self.sequences.append(sequence)

    def index_of(self, node: int) -> int:
        """Autograd numbers an operator's node just before the operator runs."""
        return min(bisect.bisect(self.sequences, node), len(self.items) - 1)

    def backward(self, op: str, given: dict[str, Any], made: list[Tensor]) -> None:
        node = torch._C._current_autograd_node()
        if node is None or node.name() == "torch::autograd::AccumulateGrad" or not made:
            return
        item = self.items[self.index_of(node._sequence_nr())]
        size = item.backward if "kind" not in item.entry or _HEAVY.search(op) else item.beside
        for tensor, size_bytes in _traffic(op, list(_tensors(given)), made):
            batched = item.batched and tensor.numel() not in item.unbatched_counts
            size[self.term(tensor, batched)] += size_bytes

    def keep(self, tensor: Tensor, foreign: set[Hashable]) -> _Saved:
        node = torch._C._autograd._get_sequence_nr() - 1
        term = self.term(tensor, self.is_batched(tensor))
        return _Saved(tensor.detach(), node, _storage(tensor), _held_bytes(tensor, foreign), term)

    def count_saved(self, nodes: list[Any]) -> None:
        """After forward. Memory counts for the first to keep it or, failing that, to remake it."""
        for node in nodes:
            index = self.index_of(node._sequence_nr())
            self.items[index].has_backward = True
        with_node = {item.sequence for item in self.items if item.has_backward and item.in_function}
        for item in self.items:
            item.has_backward |= item.in_function and item.sequence in with_node
        alive = filter(None, (reference() for reference in self.saved))
        savers = [(self.items[self.index_of(entry.owner)], entry) for entry in alive]
        savers += self.add_checkpoints()
        counted = set(self.lasting)
        for item, entry in sorted(savers, key=lambda s: (s[0].region is not None, s[0].sequence)):
            if entry.storage not in counted:
                counted.add(entry.storage)
                item.saved[entry.term] += entry.size_bytes

    def add_checkpoints(self) -> list[tuple[_Operator, _Saved]]:
        """Adds an operator that keeps the inputs of each checkpointed function with a backward."""
        firsts = {item.region: item for item in reversed(self.items) if not item.is_view}
        trained = {item.region for item in self.items if item.has_backward}
        savers = []
        for region, inputs in enumerate(self.region_inputs):
            if region in trained and region in firsts:
                first = firsts[region]
                item = _Operator({"op": "checkpoint"}, first.stretch, first.sequence, None)
                item.has_backward = True
                self.keepers.append(item)
                savers += [(item, entry) for entry in inputs]
        self.recomputed = trained - {None}
        return savers


def _held_bytes(tensor: Tensor, foreign: set[Hashable]) -> int:
    """Labels may be a slice of a whole data set, which the step does not keep alive."""
    own = _is_plain(tensor) and _storage(tensor) not in foreign
    return tensor.untyped_storage().nbytes() if own else _bytes(tensor)


class _Fused(torch.autograd.Function):
    """Stands for a GPU's kernel in a trace, where the values of gradients do not matter."""

    @staticmethod
    def forward(ctx: Any, trace: _Trace, op: str, compute: Any, given: Any, *read: Tensor) -> Any:
        def run() -> tuple[Tensor, Tensor]:
            output = compute()
            return output, output.new_empty(output.shape[:-1], dtype=torch.float32)

        output, statistic = trace.run(op, given, [], run)
        ctx.save_for_backward(*read, statistic, *([output] if "attention" in op else []))
        ctx.trace, ctx.op, ctx.count = trace, op, len(read)
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        saved = ctx.saved_tensors
        wanted = list(zip(saved[: ctx.count], ctx.needs_input_grad[4:]))

        def run() -> list[Tensor | None]:
            return [torch.zeros_like(tensor) if needed else None for tensor, needed in wanted]

        return None, None, None, None, *ctx.trace.run(ctx.op, {"read": (gradients, saved)}, [], run)


def _attend(trace: _Trace, func: Any, *args: Any, **kwargs: Any) -> Any:
    given = _named_arguments(func, args, kwargs)[0]
    query, key, value, mask = *args[:3], given.get("attn_mask")
    if query.is_nested or query.shape[:-3] != key.shape[:-3] or query.dim() != key.dim():
        return func.decompose(*args, **kwargs)
    if mask is not None and mask.dtype == torch.bool:
        given["attn_mask"] = torch.where(mask, query.new_zeros(()), -math.inf)

    def compute() -> Tensor:
        shape, order = (*query.shape[:-1], value.shape[-1]), query.dim_order()
        output = torch.empty_permuted(shape, order, dtype=query.dtype, device=query.device)
        return output if query.is_meta else output.copy_(func.decompose(*args, **kwargs))

    return _Fused.apply(trace, "scaled_dot_product_attention", compute, given, *_tensors(given))


def _normalize(trace: _Trace, func: Any, *args: Any, **kwargs: Any) -> Any:
    given = _named_arguments(func, args, kwargs)[0]
    compute = functools.partial(func.decompose, *args, **kwargs)
    return _Fused.apply(trace, "rms_norm", compute, given, *_tensors(given))


def _drop(_trace: _Trace, func: Any, tensor: Tensor, share: float, train: bool) -> Any:
    if train and 0 < share < 1 and _is_plain(tensor):
        return torch.native_dropout(tensor, share, train)[0]
    return func.decompose(tensor, share, train)


@contextlib.contextmanager
def _as_on_a_gpu(trace: _Trace) -> Iterator[None]:
    """The CPU and the meta device take apart some operators for which a GPU has one kernel."""
    kernels: dict[str, Callable[..., Any]] = {
        "scaled_dot_product_attention": _attend,
        "rms_norm": _normalize,
        "dropout": _drop,
    }
    with torch.library._scoped_library("aten", "IMPL") as library:
        for name, kernel in kernels.items():
            for key in ("AutogradCPU", "AutogradMeta") if hasattr(torch.ops.aten, name) else ():
                func = getattr(torch.ops.aten, name).default
                library.impl(name, functools.partial(kernel, trace, func), key)
        yield


@dataclass(eq=False)
class _Value:
    """A tensor as one stretch left it."""

    maker: int
    size_bytes: int
    dtype: torch.dtype
    readers: set[int] = field(default_factory=set)


@dataclass
class _Stretch:
    """The work between one module boundary and the next."""

    scope: str | None  # the innermost running module; None outside the model
    begins: bool = False  # that module has just begun
    whole: bool = False
    ops: list[str] = field(default_factory=list)  # those that do more than make a view
    busy: bool = False
    parameters: set[str] = field(default_factory=set)  # and buffers
    inputs: set[int] = field(default_factory=set)
    saved_bytes: int = 0


class _Trace(TorchDispatchMode):
    """Sees every operator, and so which stretch reads what."""

    def __init__(self, step: _Step, inputs: list[Tensor]) -> None:
        super().__init__()
        model, self.keeper = step.model, step.keeper
        self.operators = _Operators(model, inputs, step.batch_size)
        self.stretches = [_Stretch(None)]
        self.calls: Counter[str] = Counter()
        self.parameters = {_view(p): name for name, p in model.named_parameters()}
        self.buffers = {_view(b): name for name, b in model.named_buffers()}
        self.inputs = {_view(t): i for i, t in enumerate(inputs)}
        self.values: list[_Value] = []
        self.current: dict[Hashable, _Value] = {}  # by view and tensor: like views may be made anew
        self.writer: dict[Hashable, int] = {}  # by storage: the last stretch to change it
        self.foreign: set[Hashable] = set()  # storages that were there before the step
        self.unbroken: list[tuple[int, int]] = []  # from and to stretches that no cut may part
        self.learned = {_storage(p) for p in model.parameters()}  # or computed from those
        self.varying: dict[Hashable, int] = {}  # the makers of storages whose size those decide
        self.returned: list[_Value] = []
        self.unknown: set[str] = set()  # operators from outside ATen
        self.following, self.muted = True, False
        for tensor in inputs:  # a pipeline gives them to its first stage
            self.make(tensor, 0)

    def make(self, tensor: Tensor, maker: int) -> _Value:
        self.values.append(_Value(maker, _bytes(tensor), tensor.dtype))
        self.current[_view(tensor), tensor._cdata] = self.values[-1]
        return self.values[-1]

    def read(self, tensor: Tensor) -> _Value | None:
        view, writer = _view(tensor), self.writer.get(_storage(tensor))
        value = self.current.get((view, tensor._cdata))
        if view in self.buffers:
            self.stretches[-1].parameters.add(self.buffers[view])
        if view in self.parameters:
            self.stretches[-1].parameters.add(self.parameters[view])
            return None
        if writer is not None and (value is None or value.maker < writer):
            value = self.make(tensor, writer)  # it was changed through another view
        if view in self.inputs and writer is None:
            self.stretches[-1].inputs.add(self.inputs[view])
        if value:
            value.readers.add(len(self.stretches) - 1)
        else:
            self.foreign.add(_storage(tensor))
        return value

    def hand_on(self, output: Any) -> None:
        """A layer that returns its input is still a link in the chain."""
        now = len(self.stretches) - 1
        for tensor in _tensors(output):
            value = self.read(tensor)
            if value and value.maker < now:
                self.make(tensor, now)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self.muted:
            return func(*args, **kwargs)
        op = func.overloadpacket.__name__
        if func.namespace not in ("aten", "prim", "profiler") and not _PRODUCT.search(op):
            self.unknown.add(f"{func.namespace}::{op}")
        return self.run(op, *_named_arguments(func, args, kwargs), lambda: func(*args, **kwargs))

    def quietly(self, run: Callable[[], _T]) -> _T:
        before, self.muted = self.muted, True
        try:
            return run()
        finally:
            self.muted = before

    def run(self, op: str, given: Any, written: list[Tensor], run: Callable[[], Any]) -> Any:
        for tensor in written:
            self.keeper.before_write(tensor)
        for tensor in _tensors(given) if self.following else ():
            self.read(tensor)
        read = {_storage(tensor) for tensor in _tensors(given)}
        output = self.quietly(run)
        fresh = [tensor for tensor in _tensors(output) if _storage(tensor) not in read]
        if not self.following:
            self.operators.backward(op, given, [*written, *fresh])
            return output
        self.note(op, written, fresh, output)
        self.note_sizes(op, read, {_storage(tensor) for tensor in (*written, *fresh)})
        if op != "detach":
            self.operators.forward(op, given, [*written, *fresh], len(self.stretches) - 1)
        return output

    def checkpoint(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        """A checkpointed function runs once and plainly, so that what it would remake shows."""
        operators, outer = self.operators, self.operators.region
        if outer is None:
            operators.region, inputs = len(operators.region_inputs), _tensors((args, kwargs))
            kept = self.quietly(lambda: [operators.keep(t, self.foreign) for t in inputs])
            operators.region_inputs.append(kept)
        try:
            yield
        finally:
            operators.region = outer

    def pack(self, tensor: Tensor) -> _Saved:
        """What checkpointing would drop is dropped, or the model might not fit."""

        def run() -> _Saved:
            entry = self.operators.keep(tensor, self.foreign)
            if (
                self.operators.region is not None
                and tensor.is_floating_point()
                and _is_plain(tensor)
            ):
                entry.layout = _meta_like(tensor)
                entry.tensor = tensor.new_empty(0)
            self.operators.saved.append(weakref.ref(entry))
            return entry

        return self.quietly(run)

    def unpack(self, entry: _Saved) -> Tensor:
        if (layout := entry.layout) is None:
            return entry.tensor
        return self.quietly(lambda: torch.ones_like(layout, device=entry.tensor.device))

    def note_sizes(self, op: str, read: set[Hashable], made: set[Hashable]) -> None:
        """A tensor whose size depends on the weights, as an expert's tokens do, cannot be sent."""
        now = len(self.stretches) - 1
        self.unbroken += [
            (self.varying[storage], now) for storage in read if storage in self.varying
        ]
        if not read.isdisjoint(self.learned):
            self.learned |= made
            if op in ("nonzero", "masked_select", "_unique2"):
                self.varying.update(dict.fromkeys(made, now))

    def note(self, op: str, written: list[Tensor], fresh: list[Tensor], output: Any) -> None:
        now, stretch = len(self.stretches) - 1, self.stretches[-1]
        for tensor in written:
            if (
                tensor.requires_grad and _storage(tensor) in self.writer
            ):  # received, it would be a leaf
                self.unbroken.append((self.writer[_storage(tensor)], now))
        for tensor in (*written, *fresh):
            self.writer[_storage(tensor)] = now
        for tensor in _tensors((written, output)):
            self.make(tensor, now)
        stretch.busy |= op != "detach"
        if written or fresh:
            stretch.ops.append(op.strip("_").removesuffix("_forward"))


def _likeness(module: nn.Module, arguments: Any) -> str:
    """What like blocks have in common. Each may know its own number."""

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.shape, value.dtype, value.requires_grad
        return value if isinstance(value, (int, float, str, type(None))) else type(value)

    parts = [
        (path, type(part), [(k, plain(v)) for k, v in vars(part).items() if not _NUMBER.search(k)])
        for path, part in module.named_modules()
    ]
    tensors = [
        (name, plain(t)) for name, t in (*module.named_parameters(), *module.named_buffers())
    ]
    return repr((parts, tensors, [(k, plain(v)) for k, v in tree_flatten_with_path(arguments)[0]]))


@dataclass
class _Original:
    """A block that was run, and that later ones are like."""

    path: str
    stretch: int
    given: list[_Value | None]
    outputs: list[_Value | None]
    template: Any
    with_gradients: list[bool]


class _Repeat(torch.autograd.Function):
    """Joins a block that is not run to autograd's graph."""

    @staticmethod
    def forward(ctx: Any, trace: _Trace, original: _Original, *read: Tensor) -> Any:
        def run() -> tuple[Tensor, ...]:
            return tuple(map(_meta_like, _tensors(original.template)))

        outputs = trace.run("repeat", {"read": read}, [], run)
        ctx.mark_non_differentiable(*(t for t, g in zip(outputs, original.with_gradients) if not g))
        ctx.read = read
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return None, None, *(_meta_like(t) if t.requires_grad else None for t in ctx.read)


class _Repeats:
    """On the meta device, spares running a block that loops over its experts or its tokens, once
    two like it have run. The first may save what they all share."""

    MANY_OPERATORS = 400

    def __init__(self, trace: _Trace, modules: Mapping[str, nn.Module]) -> None:
        self.trace, self.modules = trace, modules
        self.originals: dict[str, list[_Original]] = defaultdict(list)
        self.used: dict[int, tuple[str, _Original]] = {}  # by stretch

    def values(self, tensors: Any) -> list[_Value | None]:
        return [self.trace.current.get((_view(t), t._cdata)) for t in _tensors(tensors)]

    def call(self, path: str, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        trace, now = self.trace, len(self.trace.stretches) - 1
        originals = self.originals[_likeness(self.modules[path], (args, kwargs))]
        if len(originals) > 1:
            self.used[now] = path, (like := originals[1])
            given = zip(_tensors((args, kwargs)), like.given)
            read = [tensor for tensor, value in given if value and like.stretch in value.readers]
            outputs = _Repeat.apply(trace, like, *read, *self.modules[path].parameters())
            return _replaced(like.template, zip(_tensors(like.template), outputs))
        before, values = len(trace.operators.items), self.values((args, kwargs))
        output = forward(*args, **kwargs)
        if len(trace.operators.items) - before >= self.MANY_OPERATORS:
            template = trace.quietly(lambda: tree_map_only(Tensor, _meta_like, output))
            needs = [tensor.requires_grad for tensor in _tensors(output)]
            originals.append(_Original(path, now, values, self.values(output), template, needs))
        return output

    def held(self) -> bool:
        """Whether the originals met the rest of the model only by their arguments and results."""
        originals = {original.stretch: original for _, original in self.used.values()}
        for value in self.trace.values:
            others = value.readers - {value.maker}
            if others and value.maker in originals and value not in originals[value.maker].outputs:
                return False
            if any(value not in originals[reader].given for reader in others & originals.keys()):
                return False
        return True

    def copy_operators(self) -> None:
        operators = self.trace.operators
        by_stretch = defaultdict(list)
        for item in operators.items:
            by_stretch[item.stretch].append(item)
        for stretch, (path, original) in self.used.items():
            names = {
                name: path + name.removeprefix(original.path)
                for name in operators.parameters
                if name.startswith(original.path + ".")
            }
            region = by_stretch[stretch][0].region
            by_stretch[stretch] = [
                replace(
                    item,
                    stretch=stretch,
                    region=item.region if region is None else region,
                    weights=[names.get(name, name) for name in item.weights],
                )
                for item in by_stretch[original.stretch]
            ]
        operators.items = [item for items in by_stretch.values() for item in items]


class _Step:
    """Runs one training step at a time, each with its own instruments."""

    def __init__(
        self,
        model: nn.Module,
        example: _Arguments,
        loss: Callable[[Any], Tensor] | None,
        whole: set[str],
        keeper: _Keeper,
        batch_size: int | None,
    ) -> None:
        self.model, self.example, self.loss, self.whole = model, example, loss, whole
        self.keeper, self.batch_size = keeper, batch_size
        self.modules = dict(model.named_modules())
        self.clock = _Clock(keeper.devices)
        self.has_backward = False

    def prepare(self) -> Any:
        example = self.keeper.inputs()
        self.clock.wait()
        return example

    @contextlib.contextmanager
    def watching(
        self,
        paths: Iterable[str],
        boundary: Callable[[str | None, bool, Any], None],
        calls: Counter[str],
        repeats: _Repeats | None = None,
    ) -> Iterator[None]:
        """Calls boundary(scope, begins, output) as these modules begin and end."""
        running: list[str | None] = [None]

        def call(path: str, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            calls[path] += 1
            if running[-1] in self.whole:
                return forward(*args, **kwargs)
            running.append(path)
            boundary(path, True, None)
            output = None
            try:
                if repeats and path in self.whole:
                    output = repeats.call(path, forward, args, kwargs)
                else:
                    output = forward(*args, **kwargs)
            finally:
                running.pop()
                boundary(running[-1], False, output if path in self.whole else None)
            return output

        with _wrapping({path: self.modules[path] for path in paths}, call):
            yield

    def forward(self, args: Any, kwargs: Any) -> Any:
        output = self.model(*args, **kwargs)
        return self.loss(output) if self.loss else output

    def roots(self, output: Any) -> tuple[list[Tensor], list[Tensor], list[Any]]:
        """Where backward starts, with what gradients, and the nodes that it will run."""
        own = _own_loss(output)
        roots = [t for t in _tensors(output if own is None else own) if t.requires_grad]
        gradients = [torch.randn_like(t) / t.numel() if t.dim() else t.new_ones(()) for t in roots]
        seen = _nodes_behind([root.grad_fn for root in roots])
        leaves = {node for node in seen if node.name() == "torch::autograd::AccumulateGrad"}
        self.keeper.before_backward(leaf.variable for leaf in leaves)
        self.has_backward = bool(roots)
        return roots, gradients, list(seen - leaves)

    def trace(self, sparing: bool = True) -> _Trace:
        example = self.prepare()
        trace = _Trace(self, list(_tensors(example)))

        def boundary(scope: str | None, begins: bool, output: Any) -> None:
            trace.hand_on(output)
            trace.stretches.append(_Stretch(scope, begins, begins and scope in self.whole))

        saving = torch.autograd.graph.saved_tensors_hooks(trace.pack, trace.unpack)
        repeats = _Repeats(trace, self.modules)
        sparing &= self.keeper.on_meta
        watching = self.watching(self.modules, boundary, trace.calls, repeats if sparing else None)
        with trace:
            with _as_on_a_gpu(trace), _checkpointing(trace.checkpoint), saving, watching:
                output = self.forward(*example)
            trace.returned = [value for t in _tensors(output) if (value := trace.read(t))]
            trace.following = False
            roots, gradients, nodes = self.roots(output)
            if trace.operators.items:
                trace.operators.count_saved(nodes)
                torch.autograd.backward(roots, gradients)
        trace.operators.region_inputs.clear()
        if not repeats.held():
            return self.trace(sparing=False)
        repeats.copy_operators()
        return trace

    def follow(self, trace: _Trace, mark: Callable[[], None]) -> Any:
        """Runs forward, calling `mark` as each of the trace's stretches begins."""
        example = self.prepare()
        scopes = [stretch.scope for stretch in trace.stretches]
        seen: list[str | None] = []

        def boundary(scope: str | None, _begins: bool, _output: Any) -> None:
            seen.append(scope)
            mark()

        with self.watching({s for s in scopes if s is not None}, boundary, Counter()):
            boundary(None, False, None)
            output = self.forward(*example)
        if seen != scopes:
            raise RuntimeError(
                "the model calls different modules from one step to the next; "
                "keep the part that varies whole, with depth or classes"
            )
        return output

    def measure_saved(self, trace: _Trace) -> None:
        """Counts the memory that autograd holds after forward, for the first stretch to save it."""
        saved: list[weakref.ref[_Saved]] = []
        begun: list[None] = []

        def pack(tensor: Tensor) -> _Saved:
            entry = _Saved(tensor.detach(), len(begun) - 1)
            saved.append(weakref.ref(entry))
            return entry

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda entry: entry.tensor):
            output = self.follow(trace, lambda: begun.append(None))
        counted = {_storage(t) for t in (*self.model.parameters(), *self.model.buffers())}
        for entry in filter(None, (reference() for reference in saved)):
            tensor, storage = entry.tensor, _storage(entry.tensor)
            if storage not in counted:
                counted.add(storage)
                trace.stretches[entry.owner].saved_bytes += _held_bytes(tensor, trace.foreign)
        del output

    def measure_times(self, trace: _Trace) -> tuple[list[float], list[float]]:
        """The forward and backward milliseconds of each stretch."""
        marks, first_nodes = [], []

        def mark() -> None:
            marks.append(self.clock.mark())
            first_nodes.append(torch._C._autograd._get_sequence_nr())

        output = self.follow(trace, mark)
        forward_ms = self.clock.intervals_ms([*marks, self.clock.mark()])
        return forward_ms, self.time_backward(output, first_nodes)

    def time_backward(self, output: Any, first_nodes: list[int]) -> list[float]:
        """Autograd runs its nodes from the newest down, so each stretch begins with its newest."""
        roots, gradients, nodes = self.roots(output)
        newest = {
            max(0, bisect.bisect(first_nodes, node._sequence_nr()) - 1): node
            for node in sorted(nodes, key=lambda node: node._sequence_nr())
        }
        marks = []

        def mark(stretch: int, _gradients: Any = None) -> None:
            marks.append((stretch, self.clock.mark()))

        for stretch, node in newest.items():
            node.register_prehook(functools.partial(mark, stretch))
        backward_ms = [0.0] * len(first_nodes)
        if newest:
            mark(max(newest))
            torch.autograd.backward(roots, gradients)
            intervals = self.clock.intervals_ms([*(at for _, at in marks), self.clock.mark()])
            for (stretch, _), ms in zip(marks, intervals):
                backward_ms[stretch] += ms
        return backward_ms


@dataclass
class _Layer:
    main: int  # the stretch that names it
    stretches: list[int]
    path: str | None
    outputs: list[_Value] = field(default_factory=list)
    producers: set[int] = field(default_factory=set)


def _gather(trace: _Trace) -> list[_Layer]:
    """Makes a layer of each stretch that is a whole module or does real work."""
    layers: list[_Layer] = []
    waiting: list[int] = []
    for index, stretch in enumerate(trace.stretches):
        waiting.append(index)
        if stretch.whole or stretch.ops:
            # A split point on a module that runs twice would cut twice.
            begun = [trace.stretches[i] for i in waiting if trace.stretches[i].begins]
            paths = [s.scope for s in begun if s.scope and trace.calls[s.scope] == 1]
            layers.append(_Layer(index, waiting, paths[-1] if paths else None))
            waiting = []
        elif stretch.busy and layers:  # views, which a cut before the next module leaves behind
            layers[-1].stretches += waiting
            waiting = []
    if not layers:
        raise ValueError("the model did no work")
    layers[-1].stretches += waiting
    layer_of = [index for index, layer in enumerate(layers) for _ in layer.stretches]
    _connect(trace, layers, layer_of)
    for first, last in set(trace.unbroken):
        for layer in layers[layer_of[first] + 1 : layer_of[last] + 1]:
            layer.path = None
    return layers


def _connect(trace: _Trace, layers: list[_Layer], layer_of: list[int]) -> None:
    """A layer has one output size, which every cut up to its last reader pays. So if its outputs
    are needed for different distances, the longer-lived are handed on by the layer where the others
    end, as a pipeline would hand them on."""
    outputs: list[list[tuple[_Value, set[int]]]] = [[] for _ in layers]
    for value in trace.values:
        maker = layer_of[value.maker]
        if readers := {layer_of[reader] for reader in value.readers} - {maker}:
            outputs[maker].append((value, readers))
        elif value in trace.returned:
            layers[maker].outputs.append(value)
    for index, layer in enumerate(layers):
        end = min((max(readers) for _, readers in outputs[index]), default=index)
        for value, readers in outputs[index]:
            layer.outputs.append(value)
            for reader in readers:
                layers[min(reader, end)].producers.add(index)
            if later := {reader for reader in readers if reader > end}:
                outputs[end].append((value, later))


def _describe(step: _Step, trace: _Trace, layer: _Layer) -> tuple[str, str]:
    """A layer's id, which may not be unique yet, and its name."""
    stretch = trace.stretches[layer.main]
    if stretch.scope is None:
        return ("hooks", "hooks") if layer.main == 0 or not step.loss else ("loss", "loss")
    module = step.modules[stretch.scope]
    if stretch.begins and not trace.stretches[layer.main + 1].begins:
        kind, details = type(module).__name__, " ".join(module.extra_repr().split())
        return stretch.scope or kind, f"{kind}({details})" if details else kind
    ops = list(dict.fromkeys(stretch.ops))
    name = ", ".join(ops if len(ops) <= 4 else [*ops[:2], "...", ops[-1]])
    return f"{stretch.scope}:{ops[-1]}".lstrip(":"), name


def _roles(step: _Step, stretches: list[_Stretch]) -> list[str | None]:
    """Marks a language model: an embedding, then one list of blocks, each of them a layer."""
    lists = defaultdict(list)
    modules = [step.modules[s.scope] if s.whole and s.scope else None for s in stretches]
    for index, (stretch, module) in enumerate(zip(stretches, modules)):
        if module is not None and next(module.children(), None) is not None:
            lists[str(stretch.scope).rpartition(".")[0], type(module)].append(index)
    repeated = [(path, blocks) for (path, _), blocks in lists.items() if len(blocks) > 1]
    if len(repeated) == 1 and isinstance(step.modules[repeated[0][0]], _LISTS):
        blocks = repeated[0][1]
        before = [part for m in modules[: blocks[0]] if m is not None for part in m.modules()]
        embeds = any(isinstance(module, nn.Embedding) for module in before)
        if embeds and blocks[-1] + 1 < len(stretches):
            middle = ["block" if i in blocks else None for i in range(blocks[0], blocks[-1] + 1)]
            return ["embedding"] * blocks[0] + middle + ["head"] * (len(modules) - blocks[-1] - 1)
    return [None] * len(stretches)


def _users(step: _Step, trace: _Trace, layers: list[_Layer]) -> dict[str, list[int]]:
    """The layers that read each weight and buffer."""
    users = defaultdict(list)
    for index, layer in enumerate(layers):
        for name in set().union(*(trace.stretches[i].parameters for i in layer.stretches)):
            users[name].append(index)
    scopes = [f"{trace.stretches[layer.main].scope}." for layer in layers]
    for name, _ in (*step.model.named_parameters(), *step.model.named_buffers()):
        if name not in users:  # it still takes memory, beside its nearest relative
            shared = [len(os.path.commonprefix([scope, name])) for scope in scopes]
            users[name].append(shared.index(max(shared)))
    return dict(sorted(users.items()))


def _name_modules(model: nn.Module, users: dict[str, list[int]], entries: list[Any]) -> None:
    """For a device map: the weights and buffers that a layer is the first to read, by all their
    names, unless they are simply those of its module."""
    firsts: dict[int, str] = {}
    held, below = defaultdict(list), defaultdict(list)
    for named in model.named_parameters, model.named_buffers:
        for name, tensor in named(remove_duplicate=False):
            held[users.get(firsts.setdefault(id(tensor), name), [0])[0]].append(name)
            for dot in re.finditer(r"\.", name):
                below[name[: dot.start()]].append(name)
    for index, entry in enumerate(entries):
        if entry["parameter_bytes"] and held[index] == below.get(entry.get("path")):
            continue
        if entry["parameter_bytes"] or held[index]:
            entry["modules"] = ",".join(held[index])


def _weight_label(name: str) -> str:
    """ "q_proj" for model.layers.0.self_attn.q_proj.weight."""
    words = [
        w for w in name.split(".") if not re.fullmatch(r"\d+|weight|bias|default|base_layer", w)
    ]
    return words[-1] if words else name


def _tidy(entry: dict[str, Any]) -> dict[str, Any]:
    """Without what is 0 anyway."""
    for key in "forward", "backward", "saved", "result":
        size = entry[key] = list(entry.get(key, []))
        while size and not size[-1]:
            size.pop()
    return {key: value for key, value in entry.items() if value}


class _Lister:
    """Writes out the operators of one layer after another."""

    def __init__(self, operators: _Operators, tied: set[str]) -> None:
        self.operators, self.tied = operators, tied
        self.by_stretch = defaultdict(list)
        for item in (*operators.keepers, *operators.items):
            self.by_stretch[item.stretch].append(item)
        self.remade: dict[int | None, list[int]] = defaultdict(_no_bytes)  # so far, by region
        self.unheld: set[str] = set()
        self.lists: dict[str, int] = {}

    def weights(self, names: list[str]) -> dict[str, Any]:
        """Takes those of the largest one's type."""
        parameters = self.operators.parameters
        largest = max(names, key=lambda name: parameters[name].numel())
        dtype = parameters[largest].dtype
        names = [name for name in names if parameters[name].dtype == dtype]
        each = 1 if dtype in _PRECISIONS else dtype.itemsize // (4 if dtype.itemsize >= 4 else 1)
        counts = {name: each * parameters[name].numel() for name in names}
        return {
            "name": _weight_label(largest),
            "weights": sum(counts.values()),
            "frozen": sum(n for name, n in counts.items() if not parameters[name].requires_grad),
            "tied": sum(n for name, n in counts.items() if name in self.tied),
            "weight_dtype": self.operators.dtype_name(dtype),
            "names": names,
        }

    def hold(self, names: list[str]) -> dict[str, Any]:
        entry = self.weights(names)
        self.unheld -= set(entry.pop("names"))
        return entry

    def entries(self, item: _Operator) -> Iterator[dict[str, Any]]:
        entry = dict(item.entry, backward=item.backward, saved=item.saved)
        if own := [name for name in item.weights if name in self.unheld]:
            entry.update(self.hold(own))
        elif "kind" in entry and (names := item.weights or item.derived):
            entry.update(self.weights(list(dict.fromkeys(names))), borrowed=True, names=None)
        entry["no_backward"] = not item.has_backward
        entry["recomputed"] = item.region in self.operators.recomputed
        if not item.is_view or any(item.saved):
            yield entry
        elif any(item.backward):
            yield {**entry, "op": "gradients"}
        if any(item.beside):
            yield {"op": "gradients", "backward": item.beside}

    def remade_before(self, items: list[_Operator]) -> Iterator[dict[str, Any]]:
        """A function that is checkpointed over several layers remakes all of theirs at once."""
        first = next((item for item in items if not item.is_view), None)
        if first and first.region is not None and any(self.remade[first.region]):
            yield {"op": "remade_before", "saved": self.remade[first.region], "recomputed": True}
        for item in items:
            self.remade[item.region] = [a + b for a, b in zip(self.remade[item.region], item.saved)]

    def add(self, layer: _Layer, weights: set[str]) -> tuple[int, int]:
        """Gives the number of its list, and the bytes that its operators keep."""
        items = [item for stretch in layer.stretches for item in self.by_stretch[stretch]]
        self.unheld = set(weights)
        entries = [*self.remade_before(items), *(e for item in items for e in self.entries(item))]
        while self.unheld:
            entries.append(
                {"op": "idle", **self.hold(sorted(self.unheld)), "name": "other weights"}
            )
        idle = {"op": "view", "no_backward": not any(item.has_backward for item in items)}
        text = json.dumps([_tidy(entry) for entry in entries or [idle]])
        kept_bytes = sum(sum(item.saved) for item in items if item.region is None)
        return self.lists.setdefault(text, len(self.lists)), kept_bytes


def _warnings(step: _Step, trace: _Trace) -> Iterator[str]:
    if not step.has_backward:
        yield "nothing in the model's output needs a gradient, so backward takes no time"
    if trace.unknown:
        names = ", ".join(sorted(trace.unknown))
        yield f"on another GPU, these operators are priced by their bytes alone: {names}"


def _details(operators: _Operators) -> dict[str, int]:
    frozen = sum(p.numel() for p in operators.parameters.values() if not p.requires_grad)
    details = {"frozen_parameters": frozen, "checkpointed_calls": len(operators.recomputed)}
    return {key: value for key, value in details.items() if value}


_Times = list[tuple[list[float], list[float]]]


def _measured(trace: _Trace, layer: _Layer, times: _Times) -> dict[str, Any]:
    def median_ms(direction: int) -> float:
        sums = [sum(run[direction][i] for i in layer.stretches) for run in times]
        return round(statistics.median(sums), 5)

    saved_bytes = sum(trace.stretches[i].saved_bytes for i in layer.stretches)
    return {"forward_ms": median_ms(0), "backward_ms": median_ms(1), "saved_bytes": saved_bytes}


def _identify(step: _Step, trace: _Trace, layers: list[_Layer]) -> list[dict[str, Any]]:
    roles = _roles(step, [trace.stretches[layer.main] for layer in layers])
    uses: Counter[str] = Counter()
    entries = []
    for layer, role in zip(layers, roles):
        stem, name = _describe(step, trace, layer)
        uses[stem] += 1
        unique = stem if uses[stem] == 1 else f"{stem}#{uses[stem]}"
        entry = {"id": unique, "name": name, "path": layer.path, "role": role}
        entries.append({key: value for key, value in entry.items() if value is not None})
    return entries


def _profile(step: _Step, trace: _Trace, layers: list[_Layer], times: _Times) -> dict[str, Any]:
    entries, users = _identify(step, trace, layers), _users(step, trace, layers)
    ids, parameters = [entry["id"] for entry in entries], trace.operators.parameters
    precision, tied = (
        trace.operators.precision,
        [name for name in parameters if len(users[name]) > 1],
    )
    lister, owned, fed = _Lister(trace.operators, set(tied)), defaultdict(set), defaultdict(list)
    for name in parameters:
        for index in users[name]:
            owned[index].add(name)
    for index, (layer, entry) in enumerate(zip(layers, entries)):
        for source in set().union(*(trace.stretches[i].inputs for i in layer.stretches)):
            fed[source].append(ids[index])
        entry["operators"], entry["saved_bytes"] = lister.add(layer, owned[index])
        entry.update(_measured(trace, layer, times) if times else {})
        entry["output_bytes"] = sum(value.size_bytes for value in layer.outputs)
        entry["fixed_output_bytes"] = sum(
            v.size_bytes for v in layer.outputs if v.dtype != precision
        )
        entry["parameter_bytes"] = sum(_bytes(parameters[name]) for name in owned[index])
        entry["inputs"] = [ids[producer] for producer in sorted(layer.producers)]
    _name_modules(step.model, users, entries)
    return {
        "stagecut": 2,
        "model": {
            "name": type(step.model).__name__,
            "format": "capture",
            "device": step.clock.device_name() if times else None,
            "precision": _PRECISIONS[precision],
            "batch_size": step.batch_size,
            "parameters": sum(parameter.numel() for parameter in parameters.values()),
            "details": _details(trace.operators),
            "warnings": list(_warnings(step, trace)),
        },
        "layers": entries,
        "ties": [
            {
                "name": name,
                "bytes": _bytes(parameters[name]),
                "frozen": not parameters[name].requires_grad,
                "layers": [ids[user] for user in users[name]],
            }
            for name in tied
        ],
        "inputs": [
            {"id": f"input{i}", "name": f"Input{i}", "bytes": _bytes(tensor), "layers": fed[i]}
            for i, tensor in enumerate(_tensors(step.example))
        ],
        "operators": [json.loads(text) for text in lister.lists],
    }


# Running a plan. torch.distributed.pipelining traces a model to cut it, which fails for many. Here
# each stage runs the model's own forward instead: it skips the calls of the stages before it, and
# stops at the next cut.

_RANDOM = re.compile("rand|normal_?$|uniform|bernoulli|multinomial|dropout|exponential|gumbel")
_LIBRARY_FILES = __file__, torch.overrides.__file__, torch._tensor.__file__
_READS_VALUES = re.compile("item|tolist|numpy|equal|allclose|__(bool|int|float|index|contains)__")


def _reachable(value: Any, seen: set[int] | None = None) -> Iterator[Tensor]:
    """The tensors in a value, and in any object within it, such as a cache."""
    seen = set() if seen is None else seen
    if isinstance(value, Tensor):
        yield value
    elif id(value) not in seen and not callable(value) and not isinstance(value, type(sys)):
        seen.add(id(value))
        items = value.values() if isinstance(value, Mapping) else ()
        for item in value if isinstance(value, (list, tuple)) else items:
            yield from _reachable(item, seen)
        for item in getattr(value, "__dict__", {}).values():
            yield from _reachable(item, seen)


def _hollow(like: Tensor, device: torch.device) -> Tensor:
    """Stands for a tensor that this rank lacks. It takes no memory, and spoils any result."""
    fill = math.nan if like.is_floating_point() else 0
    return torch.full((), fill, dtype=like.dtype, device=device).expand(like.shape)


def _function_name(func: Any) -> str:
    return func if isinstance(func, str) else str(getattr(func, "__name__", func))


@dataclass(eq=False)
class _Made:
    """A tensor that depends on weights or on chance, and so is computed by one stage only."""

    layout: Tensor
    stage: int
    storage: Hashable
    needs_gradient: bool
    last_reader: int = 0


@dataclass
class _Call:
    """Of a module that lies in one stage, or of a function between such modules."""

    template: Any  # of its result
    made: list[tuple[Tensor, _Made]]  # by the template's tensors
    passed: list[tuple[Tensor, int]]  # likewise, those that are its arguments
    written: list[tuple[int, _Made]]  # by argument: those that every stage has, until this call


class _CutReached(BaseException):
    """Leaves the model's forward."""


class _Walk(TorchFunctionMode):
    """Follows one forward pass, call by call.

    What comes from the inputs alone, such as a mask, is no such call: every stage computes it, and
    so it may differ from one batch to the next. So may the functions that are called because of it,
    which is why a call is known by its place in the source."""

    def __init__(self, model: nn.Module, cuts: dict[str, str], opened: set[str]) -> None:
        super().__init__()
        self.model, self.cuts, self.opened = model, dict(cuts), opened
        self.made: Any = WeakIdKeyDictionary()
        self.stage = self.module_calls = 0
        self.counts: Counter[Hashable] = Counter()
        self.within: Any = None  # the running call

    def call(self, func: Any, arguments: Any, run: Callable[[], Any]) -> Any:
        raise NotImplementedError

    def other_function(self, func: Any, arguments: Any, run: Callable[[], Any]) -> Any:
        return run()

    def checkpoint(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        raise NotImplementedError

    def cut(self) -> None:
        self.stage += 1

    def key(self, func: Any) -> Hashable:
        """Names the call that is beginning."""
        if isinstance(func, str):
            self.module_calls += 1
            return self.module_calls, func
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARY_FILES):
            frame = frame.f_back
        place = self.module_calls, func, frame.f_code, frame.f_lineno
        self.counts[place] += 1
        return place, self.counts[place]

    @contextlib.contextmanager
    def inside(self, func: Any) -> Iterator[None]:
        outer, self.within = self.within, func
        try:
            yield
        finally:
            self.within = outer

    def module(self, path: str, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        point = self.cuts.pop(path, None)
        if point == "BEGINNING":
            self.cut()
        if self.within is not None or path in self.opened:
            output = forward(*args, **kwargs)
        else:
            output = self.call(path, (args, kwargs), lambda: forward(*args, **kwargs))
        if point == "END":
            self.cut()
        return output

    def function(self, func: Any, arguments: Any, run: Callable[[], Any]) -> Any:
        def is_own(tensor: Tensor) -> bool:
            return tensor in self.made or isinstance(tensor, nn.Parameter)

        if self.within is None and (
            _RANDOM.search(_function_name(func)) or any(map(is_own, _tensors(arguments)))
        ):
            return self.call(func, arguments, run)
        return self.other_function(func, arguments, run)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.function(func, (args, kwargs), lambda: func(*args, **(kwargs or {})))

    def forward(self, modules: Mapping[str, nn.Module], args: Any, kwargs: Any) -> Any:
        apply = vars(torch.autograd.Function)["apply"].__func__

        def custom(kind: type, /, *args: Any, **kwargs: Any) -> Any:
            with torch._C.DisableTorchFunction():
                return self.function(kind, (args, kwargs), lambda: apply(kind, *args, **kwargs))

        applying: Any = patch.object(torch.autograd.Function, "apply", classmethod(custom))
        with applying, _checkpointing(self.checkpoint), _wrapping(modules, self.module), self:
            return self.model(*args, **kwargs)


def _is_call(result: Any, written: list[int]) -> bool:
    """Else it only asks about a tensor, as size() does."""
    return bool(written) or next(_tensors(result), None) is not None


class _Survey(_Walk):
    """Finds a forward pass's calls, and what each stage needs of the others and of the model."""

    def __init__(self, model: nn.Module, cuts: dict[str, str], opened: set[str]) -> None:
        super().__init__(model, cuts, opened)
        self.last_stage, self.modules = len(cuts), dict(model.named_modules())
        self.names = {id(t): n for n, t in (*model.named_parameters(), *model.named_buffers())}
        self.calls: dict[Hashable, _Call] = {}
        self.called: set[str] = set()  # the modules among those
        self.values: list[_Made] = []
        self.users: dict[str, set[int]] = defaultdict(set)  # of weights and buffers
        self.common: set[str] = set()  # buffers that every stage reads
        self.hidden: Any = WeakIdKeyDictionary()  # tensors made within a module, and by whom
        self.writers: dict[Hashable, int] = {}  # by storage: the last stage to change it
        self.to_open: set[str] = set()
        self.region_stages: list[set[int]] = []
        self.running_regions: list[set[int]] = []

    def cut(self) -> None:
        if isinstance(self.within, str):
            self.to_open.add(self.within)
        elif self.within is not None:
            raise ValueError(f"a cut lies within the function {_function_name(self.within)}")
        super().cut()

    def checkpoint(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        self.running_regions.append(set())
        if self.within is None:
            self.region_stages.append(self.running_regions[-1])
        yield
        self.running_regions.pop()

    def read(self, tensor: Tensor, stage: int) -> None:
        if made := self.made.get(tensor):
            made.last_reader = max(made.last_reader, stage)
        elif id(tensor) in self.names:
            self.users[self.names[id(tensor)]].update(range(self.stage, stage + 1))
        elif tensor in self.hidden:
            path, maker = self.hidden[tensor]
            if maker < self.stage or (self.within is None and maker < self.last_stage):
                self.to_open.add(path)
        elif tensor.grad_fn and self.within is None and self.stage < self.last_stage:
            raise ValueError(f"a tensor comes from code that cannot be followed: {tensor.grad_fn}")

    def watch(self, read: list[Tensor], run: Callable[[], Any]) -> tuple[Any, list[int]]:
        """Gives the result, and which of the tensors were written to."""
        with torch._C.DisableTorchFunction():
            versions = [tensor._version for tensor in read]
        result = run()
        with torch._C.DisableTorchFunction():
            written = [i for i, tensor in enumerate(read) if tensor._version != versions[i]]
            self.writers.update({_storage(read[i]): self.stage for i in written})
        return result, written

    def other_function(self, func: Any, arguments: Any, run: Callable[[], Any]) -> Any:
        read = list(_tensors(arguments))
        result, written = self.watch(read, run)
        if _is_call(result, written) or _READS_VALUES.fullmatch(_function_name(func)):
            for tensor in read:
                if self.within is None and id(tensor) in self.names:
                    self.common.add(self.names[id(tensor)])
                else:
                    self.read(tensor, self.stage)
        for tensor in _tensors(result) if isinstance(self.within, str) else ():
            if not any(tensor is given for given in read):
                self.hidden[tensor] = self.within, self.stage
        return result

    def make(self, tensor: Tensor) -> _Made:
        made = _Made(_meta_like(tensor), self.stage, _storage(tensor), tensor.requires_grad)
        self.made[tensor] = made
        self.values.append(made)
        return made

    def call(self, func: Any, arguments: Any, run: Callable[[], Any]) -> Any:
        key, given = self.key(func), list(_tensors(arguments))
        with self.inside(func):
            result, written = self.watch(given, run)
        with torch._C.DisableTorchFunction():
            if isinstance(func, str) or _is_call(result, written):
                filled = [i for i in written if self.is_common(given[i])]
                self.note_reads(func, [t for i, t in enumerate(given) if i not in filled])
                if self.stage < self.last_stage:
                    self.calls[key] = self.note_results(given, result, written, filled)
            elif _READS_VALUES.fullmatch(_function_name(func)):
                for tensor in given:  # every later stage runs this Python too
                    self.read(tensor, self.last_stage)
        return result

    def is_common(self, tensor: Tensor) -> bool:
        """Whether every stage computes it."""
        return (
            tensor not in self.made and tensor not in self.hidden and id(tensor) not in self.names
        )

    def note_reads(self, func: Any, given: list[Tensor]) -> None:
        """A module may read other weights for another batch, as with experts."""
        path = func if isinstance(func, str) else None
        with self.inside(path):
            for tensor in (*given, *(self.modules[path].parameters() if path else ())):
                self.read(tensor, self.stage)
        self.called.update([path] if path else [])
        for stages in self.running_regions:
            stages.add(self.stage)

    def note_results(
        self, given: list[Tensor], result: Any, written: list[int], filled: list[int]
    ) -> _Call:
        for tensor in (given[i] for i in written):
            for alias in (tensor, tensor._base):
                if alias is not None and (made := self.made.get(alias)):
                    made.needs_gradient |= alias.requires_grad
        call = _Call(None, [], [], [(i, self.make(_whole(given[i]))) for i in filled])
        positions = {id(tensor): i for i, tensor in enumerate(given)}
        pairs = {id(tensor): (tensor, _meta_like(tensor)) for tensor in _reachable(result)}
        for tensor, slot in pairs.values():
            if id(tensor) in positions:
                call.passed.append((slot, positions[id(tensor)]))
            else:
                call.made.append((slot, self.made.get(tensor) or self.make(tensor)))
        call.template = _replaced(result, pairs.values())
        return call

    def release(self) -> None:
        """Lets go of the model, whose weights are mostly other ranks'."""
        del self.model, self.modules

    def crossing(self, stage: int) -> list[_Made]:
        """What this stage receives."""
        return [made for made in self.values if made.stage < stage <= made.last_reader]


def _whole(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _survey(model: nn.Module, example: _Arguments, cuts: dict[str, str]) -> _Survey:
    """Looks into the modules that hold a cut, and those whose inner tensors are used outside them,
    as a router's scores are by an auxiliary loss."""
    opened = {""} | {path[: dot.start()] for path in cuts for dot in re.finditer(r"\.", path)}

    def run() -> _Survey:
        survey = _Survey(model, cuts, opened)
        with torch.autograd.graph.saved_tensors_hooks(lambda _: None, torch.as_tensor):
            output = survey.forward(survey.modules, *keeper.inputs())
        for tensor in _tensors(output if _own_loss(output) is None else _own_loss(output)):
            survey.read(tensor, survey.last_stage)
        return survey

    with _borrowed(model, example) as keeper:
        while (survey := keeper.attempt(run)).to_open:
            opened |= survey.to_open
    if survey.cuts:
        raise ValueError(f"the split point {next(iter(survey.cuts))!r} is never called")
    for stage in range(1, survey.last_stage + 1):
        changed = [
            m.storage for m in survey.crossing(stage) if survey.writers.get(m.storage, 0) >= stage
        ]
        if len(changed) > len(set(changed)):
            raise ValueError(f"views of one tensor cross cut {stage}, and it is changed after that")
    return survey


def _strayed(how: str) -> RuntimeError:
    return RuntimeError(
        f"the model takes another course than for the example: {how}. Cut it only outside the "
        "modules whose course varies"
    )


class _Run(_Walk):
    """One stage's forward pass."""

    def __init__(self, stage: _Stage, received: dict[_Made, Tensor]) -> None:
        self.survey = survey = stage.survey
        super().__init__(stage.model[0], stage.cuts, survey.opened)
        self.own_stage, self.device = stage.index, stage.device
        self.values, self.sent = received, set(stage.sent)
        self.regions = 0
        self.hollows: Any = WeakIdKeyDictionary()
        self.plain_checkpoint = getattr(torch.utils.checkpoint, _CHECKPOINT)

    def cut(self) -> None:
        if self.stage == self.own_stage and self.sent - self.values.keys():
            raise _strayed(f"a tensor that is to cross cut {self.stage + 1} was not made")
        if self.stage == self.own_stage:
            raise _CutReached
        super().cut()

    def checkpoint(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        """Backward would run all of a checkpointed function again, so one that is cut is not."""
        stages = self.survey.region_stages[self.regions : self.regions + 1]
        self.regions += self.within is None
        if self.within is None and stages and stages[0] - {self.own_stage}:
            yield
            return
        steps = self.plain_checkpoint(*args, **kwargs)
        with self.inside(_CHECKPOINT):
            next(steps)
        try:
            yield
        finally:
            with self.inside(_CHECKPOINT):
                next(steps, None)

    def call(self, func: Any, arguments: Any, run: Callable[[], Any]) -> Any:
        call, given = self.survey.calls.get(self.key(func)), list(_tensors(arguments))
        skipping = self.stage < self.own_stage
        if call and skipping:
            with torch._C.DisableTorchFunction():
                return self.skip(call, given)
        if isinstance(func, str) and not call and self.stage < self.survey.last_stage:
            raise _strayed(f"it calls {func} out of turn")
        with self.inside(func), self.unwatched():
            result = run()
            lacks = any(tensor in self.hollows for tensor in given)
            asks = _READS_VALUES.fullmatch(_function_name(func))
            if lacks and (asks or (not skipping and _is_call(result, []))):
                raise _strayed(f"{_function_name(func)} reads a tensor that did not cross the cut")
            if call:
                self.note(call, given, result)
            for tensor in () if call else _tensors(result):
                self.made.setdefault(tensor, None)
                if lacks:
                    self.hollows[tensor] = True
        return result

    def unwatched(self) -> Any:
        on_top = torch.overrides._get_current_function_mode() is self
        return torch.overrides._pop_mode_temporarily() if on_top else contextlib.nullcontext()

    def note(self, call: _Call, given: list[Tensor], result: Any) -> None:
        passed = {id(tensor) for tensor in given}
        results = {id(t): t for t in _reachable(result) if id(t) not in passed}.values()
        if len(results) != len(call.made):
            raise _strayed(f"a call gives {len(results)} tensors, not {len(call.made)}")
        pairs = [(tensor, made) for tensor, (_, made) in zip(results, call.made)]
        for tensor, made in (*pairs, *((_whole(given[i]), made) for i, made in call.written)):
            self.made[tensor] = made
            if made in self.sent:
                self.values[made] = tensor

    def skip(self, call: _Call, given: list[Tensor]) -> Any:
        pairs = [(slot, given[position]) for slot, position in call.passed]
        for position, made in call.written:
            self.made[_whole(given[position])] = made
            if made in self.values:
                self.values[made] = _whole(given[position]).copy_(self.values[made])
        for slot, made in call.made:
            tensor = self.values[made] if made in self.values else _hollow(slot, self.device)
            self.made[tensor] = made
            if made not in self.values:
                self.hollows[tensor] = True
            pairs.append((slot, tensor))
        return _replaced(call.template, pairs)


def _backward_divides(inputs: tuple[Tensor, ...], outputs: Iterable[Tensor]) -> bool:
    """Whether PyTorch can leave the weights' gradients for later. It loses or fails on those of a
    weight that does not join the path from the inputs to the outputs in exactly one place."""
    ends: list[Any] = [tensor.grad_fn for tensor in outputs if tensor.grad_fn]
    consumers = defaultdict(list)
    for node in _nodes_behind(ends):
        for before, _ in node.next_functions:
            consumers[before].append(node)
    consumers.pop(None, None)
    received = {id(tensor) for tensor in inputs}
    path, pending = set(), [n for n in consumers if id(getattr(n, "variable", None)) in received]
    while pending:
        if (node := pending.pop()) not in path:
            path.add(node)
            pending += consumers.get(node, [])
    if any("GroupNorm" in node.name() for node in path) and any(t.is_cpu for t in inputs):
        return False  # that kernel crashes on channels-last tensors if asked for its weights' alone
    return path >= set(ends) and all(len(consumers[n]) == 1 for n in consumers.keys() - path)


class _Stage(nn.Module):
    """What a PipelineStage runs. Only contiguous tensors, and gradients, cross its cuts."""

    def __init__(self, pipeline: Pipeline, index: int, weights: list[nn.Parameter]) -> None:
        super().__init__()
        self.survey, self.cuts, self.batch = pipeline._survey, pipeline._cuts, pipeline._batch
        self.model = (pipeline._model,)  # no child: most of its weights are not this stage's
        self.index, self.device, self.weights = index, pipeline.device, nn.ParameterList(weights)
        self.received, self.sent = self.survey.crossing(index), self.survey.crossing(index + 1)
        modules = dict(pipeline._model.named_modules())
        self.if_indivisible: Callable[[], None] | None = None
        self.watched = {path: modules[path] for path in (*self.survey.called, *self.cuts)}

    def examples(self, values: list[_Made]) -> tuple[Tensor, ...]:
        """PyTorch wants a tensor at every cut."""
        tensors = [
            torch.empty(made.layout.shape, dtype=made.layout.dtype, device="meta").requires_grad_(
                made.needs_gradient
            )
            for made in values
        ]
        return tuple(tensors or [torch.empty(1, device="meta")])

    def receive(self, tensor: Tensor, made: _Made) -> Tensor:
        """The model may rely on its strides, or write to it."""
        tensor = tensor.view_as(tensor)
        if tensor.requires_grad:
            tensor.register_hook(Tensor.contiguous)
        if made.layout.is_contiguous() and self.survey.writers.get(made.storage, 0) < self.index:
            return tensor
        return torch.empty_like(made.layout, device=self.device).copy_(tensor)

    def send(self, tensor: Tensor, made: _Made) -> Tensor:
        if (tensor.shape, tensor.dtype) != (made.layout.shape, made.layout.dtype):
            raise RuntimeError(
                f"cut {self.index + 1} got {tensor.dtype} {list(tensor.shape)}, but the example "
                f"gave {made.layout.dtype} {list(made.layout.shape)}: these cannot vary"
            )
        tensor = tensor.to(self.device) if made.needs_gradient else tensor.detach().to(self.device)
        # PyTorch detaches it in place: so no view, and not the tensor that backward has saved.
        alias: Tensor = torch.ops.aten._unsafe_view(tensor.contiguous(), tensor.shape)
        return alias

    def forward(self, *tensors: Tensor, number: Tensor) -> tuple[Tensor, ...]:
        inputs, target = tree_map_only(Tensor, self.fetch, self.batch.microbatches[int(number)])
        run = _Run(self, {made: self.receive(t, made) for t, made in zip(tensors, self.received)})
        try:
            output = run.forward(self.watched, *inputs)
        except _CutReached:
            results = [self.send(run.values[made], made) for made in self.sent]
        else:
            results = self.batch.finish(output, target)
        if self.if_indivisible and self.batch.trains:
            if not _backward_divides(tensors, results):
                self.if_indivisible()
            self.if_indivisible = None
        return tuple(results or [torch.zeros(1, device=self.device)])

    def fetch(self, tensor: Tensor) -> Tensor:
        return tensor.detach().to(self.device, copy=True)


class _Batch:
    """A step's micro-batches, and what the last stage makes of them."""

    def __init__(self, example: _Arguments, count: int, loss: Callable[..., Tensor] | None) -> None:
        leaves = tree_flatten_with_path(example)[0]
        self.shapes = {keystr(path): t.shape for path, t in leaves if isinstance(t, Tensor)}
        self.count, self.loss, self.trains = count, loss, True
        self.microbatches: list[tuple[Any, Any]] = []
        self.results: list[Any] = []

    def divide(self, name: str, value: Any) -> list[Any]:
        """An input that has the example's shape goes whole to every micro-batch."""
        shape = self.shapes.get(name)
        if not isinstance(value, Tensor) or not value.dim() or value.shape == shape:
            return [value] * self.count
        if len(value) % self.count or (shape and len(value) != self.count * shape[0]):
            wanted = f"{self.count} micro-batches" + (f" of {list(shape)}" if shape else "")
            raise ValueError(f"a tensor of {list(value.shape)} is not {wanted}")
        return list(value.chunk(self.count))

    def begin(self, inputs: _Arguments, target: Any, trains: bool) -> None:
        def divided(tree: Any, prefix: str) -> list[Any]:
            leaves, structure = tree_flatten_with_path(tree)
            parts = [self.divide(prefix + keystr(path), leaf) for path, leaf in leaves]
            return [structure.unflatten([part[i] for part in parts]) for i in range(self.count)]

        self.microbatches = list(zip(divided(inputs, ""), divided(target, "target")))
        self.results, self.trains = [], trains

    def finish(self, output: Any, target: Any) -> list[Tensor]:
        if not self.trains:
            self.results.append(output)
            return []
        loss = _own_loss(output)
        if self.loss:
            loss = self.loss(output) if target is None else self.loss(output, target)
        elif isinstance(output, Tensor) and not output.dim():
            loss = output
        if loss is None:
            raise ValueError(
                "the model's output has no loss: give Pipeline one, or the model labels"
            )
        self.results.append(loss.detach())
        return [loss / self.count]


class Pipeline:
    """This rank's part of a model that is cut as `stagecut --export torch` said.

    model         the same on every rank. If it is on the meta device, give `weights` too
    inputs        one micro-batch, as for capture(); so is `kwargs`
    split_spec    the export's
    schedule      as the export names it, such as "1F1B" or "Interleaved1F1B"
    microbatches  in a step
    loss          loss(output), or loss(output, target) in a step that has a target. By default the
                  output's own `loss` is used
    device        of this rank. By default where the model's first weight is
    group         the pipeline's ranks, in order. By default all
    replicas      the group of those that hold this rank's stages in all copies of the pipeline
    weights       gives a weight or buffer by its name, for those on the meta device

    Weights that are on `device` already stay shared with `model`, which is otherwise not kept.
    """

    def __init__(
        self,
        model: nn.Module,
        inputs: Any,
        split_spec: Mapping[str, Any],
        schedule: str,
        microbatches: int,
        *,
        kwargs: Mapping[str, Any] | None = None,
        loss: Callable[..., Tensor] | None = None,
        device: torch.device | str | None = None,
        group: dist.ProcessGroup | None = None,
        replicas: dist.ProcessGroup | None = None,
        weights: Mapping[str, Tensor] | Callable[[str], Tensor] | None = None,
    ) -> None:
        from torch.distributed.pipelining import schedules

        kind = schedules.get_schedule_class(schedule.removeprefix("Schedule"))
        example, paths = _arguments(inputs, kwargs), {m: p for p, m in model.named_modules()}
        self.device = torch.device(device or next(model.parameters()).device)
        if self.device.type == "meta":
            raise ValueError("a model on the meta device needs device and weights")
        self._group, self._replicas = group, replicas
        self._ranks = _place(kind, len(split_spec) + 1, dist.get_world_size(group))
        self._cuts = {paths[model.get_submodule(p)]: point.name for p, point in split_spec.items()}
        self._survey = _survey(model, example, self._cuts)
        self._batch = _Batch(example, microbatches, loss)
        self._own: dict[str, Tensor] = {}
        self._model = self._prune(model, weights)
        self._survey.release()
        own = [index for index, rank in enumerate(self._ranks) if rank == dist.get_rank(group)]
        divides = kind.__name__.endswith(("ZeroBubble", "DualPipeV"))
        self.stages = [self._build(index, divides) for index in own]
        single = issubclass(kind, schedules.PipelineScheduleSingle)
        stages: Any = self.stages[0] if single else self.stages
        self.schedule = kind(stages, microbatches, lambda results, _: results[0], scale_grads=False)

    def _users(self, name: str) -> set[int]:
        """The first stage keeps what nothing reads."""
        return self._survey.users.get(name) or {0}

    def _holders(self, name: str) -> list[int]:
        return sorted({self._ranks[stage] for stage in self._users(name)})

    def _prune(self, model: nn.Module, weights: Any) -> nn.Module:
        """A copy of the model in which the other ranks' weights are hollow."""
        attributes = (v for m in model.modules() for v in vars(m).values() if isinstance(v, Tensor))
        pairs = [(t, t if t.is_meta else t.detach().to(self.device)) for t in attributes]
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            own = dist.get_rank(self._group) in self._holders(name)
            if own or name in self._survey.common:
                new = _load(name, tensor, weights).to(self.device)
            else:
                new = _hollow(tensor, self.device)
            if isinstance(tensor, nn.Parameter) and new is not tensor:
                new = nn.Parameter(new.detach(), own and tensor.requires_grad)
            if own:
                self._own[name] = new
            pairs.append((tensor, new))
        return _replaced(model, pairs)

    def _build(self, index: int, divides: bool) -> Any:
        from torch.distributed.pipelining import PipelineStage

        weights = [p for name, p in self.named_parameters() if index in self._users(name)]
        module = _Stage(self, index, weights)
        examples = module.examples(module.received), module.examples(module.sent)
        stage = PipelineStage(
            module, index, len(self._ranks), self.device, *examples, group=self._group
        )

        def keep_backward_whole() -> None:
            warnings.warn(f"stage {index} cannot put off its weights' gradients", stacklevel=1)
            stage.dw_builder = lambda: lambda: None

        module.if_indivisible = keep_backward_whole if divides and index else None
        return stage

    def named_parameters(self) -> Iterator[tuple[str, nn.Parameter]]:
        """This rank's, by their names in the model."""
        return ((name, t) for name, t in self._own.items() if isinstance(t, nn.Parameter))

    def parameters(self) -> Iterator[nn.Parameter]:
        return (parameter for _, parameter in self.named_parameters())

    def state_dict(self) -> dict[str, Tensor]:
        """This rank's part of the model's."""
        own = {id(tensor) for tensor in self._own.values()}
        state = self._model.state_dict(keep_vars=True)
        return {name: tensor.detach() for name, tensor in state.items() if id(tensor) in own}

    def step(
        self, inputs: Any, target: Any = None, *, kwargs: Mapping[str, Any] | None = None
    ) -> list[Tensor]:
        """Adds the gradients of a batch's mean loss to the weights'. Every rank gets the whole
        batch. The rank of the last stage returns each micro-batch's loss, and the others []."""
        trained = {name: p for name, p in self.named_parameters() if p.requires_grad}
        earlier = {name: p.grad for name, p in trained.items() if len(self._holders(name)) > 1}
        for name in earlier:
            trained[name].grad = None
        losses = self._run(self.schedule.step, _arguments(inputs, kwargs), target)
        for name, gradient in earlier.items():
            total = self._sum_copies(_gradient(trained[name]), self._holders(name))
            trained[name].grad = total if gradient is None else total.add_(gradient)
        for parameter in trained.values() if self._replicas else ():
            parameter.grad = _gradient(parameter).div_(dist.get_world_size(self._replicas))
            dist.all_reduce(parameter.grad, group=self._replicas)
        return losses

    def infer(self, inputs: Any, *, kwargs: Mapping[str, Any] | None = None) -> list[Any]:
        """Runs forward only, in eval mode. The rank of the last stage returns each micro-batch's
        output."""
        modes = {module: module.training for module in self._model.modules()}
        self._model.eval()
        try:
            with torch.no_grad():
                return self._run(self.schedule.eval, _arguments(inputs, kwargs), None)
        finally:
            for module, mode in modes.items():
                module.training = mode

    def _run(self, step: Callable[..., Any], inputs: _Arguments, target: Any) -> list[Any]:
        self._batch.begin(inputs, target, step == self.schedule.step)
        numbers = torch.arange(self._batch.count)
        first = (numbers.float(),) if self.stages[0].is_first else ()
        step(*first, number=numbers, target=numbers, return_outputs=False)
        self._batch.microbatches = []
        return self._batch.results

    def _sum_copies(self, gradient: Tensor, holders: list[int]) -> Tensor:
        """Of a tied weight. The first rank that holds it adds them up."""
        world = self._group or dist.group.WORLD
        assert world is not None
        first, *others = (dist.get_global_rank(world, rank) for rank in holders)
        if dist.get_rank() != first:
            dist.send(gradient, first, self._group)
            dist.recv(gradient, first, self._group)
            return gradient
        for other in others:
            dist.recv(part := torch.empty_like(gradient), other, self._group)
            gradient += part
        for other in others:
            dist.send(gradient, other, self._group)
        return gradient


def _gradient(parameter: nn.Parameter) -> Tensor:
    gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
    return gradient.to_dense().contiguous()


def _place(kind: type, stages: int, ranks: int) -> list[int]:
    """The rank of each stage."""
    folded = kind.__name__ in ("ScheduleZBVZeroBubble", "ScheduleDualPipeV")
    chunks = 2 if folded else 1 if kind.__name__ in ("ScheduleGPipe", "Schedule1F1B") else 0
    if stages % ranks or (chunks and stages != chunks * ranks):
        raise ValueError(f"{kind.__name__} cannot put {stages} stages on {ranks} ranks")
    return [stages - 1 - s if folded and s >= ranks else s % ranks for s in range(stages)]


def _load(name: str, tensor: Tensor, weights: Any) -> Tensor:
    if not tensor.is_meta:
        return tensor
    try:
        loaded: Tensor = weights(name) if callable(weights) else (weights or {})[name]
    except Exception as failure:
        raise ValueError(f"{name} is on the meta device, and weights does not give it") from failure
    if loaded.shape != tensor.shape:
        raise ValueError(f"weights gives {name} as {list(loaded.shape)}, not {list(tensor.shape)}")
    return loaded.to(tensor.dtype)
