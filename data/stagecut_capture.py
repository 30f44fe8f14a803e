"""Profile a PyTorch model for stagecut. This file needs only PyTorch: copy it anywhere.

    from stagecut_capture import capture
    capture(model, example_inputs, "model.json")

Then run `stagecut model.json`. See stagecut-formats(5).

Each module's beginning and end cuts the forward pass into stretches, so that every operator lies
in exactly one. Separate runs find the data flow, the saved tensors and the times of the stretches,
which are then gathered into layers.
"""

from __future__ import annotations

import bisect
import contextlib
import functools
import json
import os
import platform
import random
import statistics
import sys
import time
import weakref
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

__all__ = ["capture"]

_LISTS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)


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

    The model, its gradients, the inputs and the random number generators are left as they were.
    """
    if repeats < 1 or (depth is not None and depth < 1):
        raise ValueError("repeats and depth must be at least 1")
    args = () if isinstance(inputs, Mapping) else inputs if type(inputs) is tuple else (inputs,)
    keywords = {**(inputs if isinstance(inputs, Mapping) else {}), **(kwargs or {})}
    classes = (classes,) if isinstance(classes, (type, str)) else tuple(classes)
    with torch.inference_mode(False), torch.enable_grad(), _eager():
        step = _Step(model, args, keywords, loss, _whole_modules(model, depth, classes))
        with contextlib.closing(step.keeper):
            if not model.training:  # else keep the parts that the user has put in eval mode
                model.train()
            step.trace()  # the first run may fill caches
            trace = step.trace()
            layers = _gather(trace)
            step.measure_saved(trace)
            step.measure_times(trace)  # warms up without our instruments
            times = [step.measure_times(trace) for _ in range(repeats)]
    if batch_size is None:
        batch_size = next((len(t) for t in _tensors((args, keywords)) if t.dim()), None)
    profile = _profile(step, trace, layers, times, batch_size)
    if file is not None:
        Path(file).write_text(json.dumps(profile, indent=1) + "\n", encoding="ascii")
    return profile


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


class _Keeper:
    """Remembers what a training step may change, and puts it back."""

    def __init__(self, model: nn.Module, devices: set[torch.device]) -> None:
        self.attributes = [(vars(module), dict(vars(module))) for module in model.modules()]
        self.containers = [
            (value, value.copy())
            for _, attributes in self.attributes
            for value in attributes.values()
            if type(value) in (dict, OrderedDict, defaultdict, list, set)
        ]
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
        for device in devices:
            backend = getattr(torch, device.type)
            self.generators.append((backend.set_rng_state, (backend.get_rng_state(device), device)))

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
            if not (_is_plain(data) and torch.equal(data, value)):
                data.copy_(value)
        for tensor, data in self.data:
            tensor.data = data
        for leaf, gradient in self.gradients.values():
            leaf.grad = gradient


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


@dataclass(eq=False)
class _Value:
    """A tensor as one stretch left it."""

    maker: int
    size_bytes: int
    readers: set[int] = field(default_factory=set)


@dataclass
class _Stretch:
    """The work between one module boundary and the next."""

    scope: str | None  # the innermost running module; None outside the model
    begins: bool = False  # that module has just begun
    whole: bool = False
    ops: list[str] = field(default_factory=list)  # those that do more than make a view
    busy: bool = False
    parameters: set[str] = field(default_factory=set)
    inputs: set[int] = field(default_factory=set)
    saved_bytes: int = 0


class _Trace(TorchDispatchMode):
    """Sees every operator, and so which stretch reads what."""

    def __init__(self, model: nn.Module, keeper: _Keeper, inputs: list[Tensor]) -> None:
        super().__init__()
        self.keeper = keeper
        self.stretches = [_Stretch(None)]
        self.calls: Counter[str] = Counter()
        self.parameters = {_view(p): name for name, p in model.named_parameters()}
        self.inputs = {_view(t): i for i, t in enumerate(inputs)}
        self.values: list[_Value] = []
        self.current: dict[Hashable, _Value] = {}  # by view and tensor: like views may be made anew
        self.writer: dict[Hashable, int] = {}  # by storage: the last stretch to change it
        self.foreign: set[Hashable] = set()  # storages that were there before the step
        self.overwritten: list[tuple[int, int]] = []  # made in one stretch, changed in another
        self.returned: list[_Value] = []
        self.following = True

    def make(self, tensor: Tensor, maker: int) -> _Value:
        self.values.append(_Value(maker, _bytes(tensor)))
        self.current[_view(tensor), tensor._cdata] = self.values[-1]
        return self.values[-1]

    def read(self, tensor: Tensor) -> _Value | None:
        view, writer = _view(tensor), self.writer.get(_storage(tensor))
        value = self.current.get((view, tensor._cdata))
        if view in self.parameters:
            self.stretches[-1].parameters.add(self.parameters[view])
            return None
        if writer is not None and (value is None or value.maker < writer):
            value = self.make(tensor, writer)  # it was changed through another view
        if value:
            value.readers.add(len(self.stretches) - 1)
        elif view in self.inputs:
            self.stretches[-1].inputs.add(self.inputs[view])
        else:
            self.foreign.add(_storage(tensor))
        return value

    def hand_on(self, output: Any) -> None:
        """A layer that returns its input is still a link in the chain."""
        now = len(self.stretches) - 1
        for tensor in _tensors(output):
            value = self.read(tensor)
            if (value and value.maker < now) or (not value and _view(tensor) in self.inputs):
                self.make(tensor, now)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        formals = func._schema.arguments
        given = {**{formal.name: arg for formal, arg in zip(formals, args)}, **kwargs}
        written = [given.get(f.name) for f in formals if f.alias_info and f.alias_info.is_write]
        for tensor in _tensors(written):
            self.keeper.before_write(tensor)
        if not self.following:
            return func(*args, **kwargs)
        for tensor in _tensors(given):
            self.read(tensor)
        read = {_storage(tensor) for tensor in _tensors(given)}
        output = func(*args, **kwargs)
        self.note(func.overloadpacket.__name__, read, list(_tensors(written)), output)
        return output

    def note(self, op: str, read: set[Hashable], written: list[Tensor], output: Any) -> None:
        now, stretch = len(self.stretches) - 1, self.stretches[-1]
        fresh = [tensor for tensor in _tensors(output) if _storage(tensor) not in read]
        for tensor in written:
            if tensor.requires_grad and _storage(tensor) in self.writer:
                self.overwritten.append((self.writer[_storage(tensor)], now))
        for tensor in (*written, *fresh):
            self.writer[_storage(tensor)] = now
        for tensor in _tensors((written, output)):
            self.make(tensor, now)
        stretch.busy |= op != "detach"
        if written or fresh:
            stretch.ops.append(op.strip("_").removesuffix("_forward"))


@dataclass(eq=False)
class _Saved:
    tensor: Tensor
    stretch: int


class _Step:
    """Runs one training step at a time, each with its own instruments."""

    def __init__(
        self,
        model: nn.Module,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        loss: Callable[[Any], Tensor] | None,
        whole: set[str],
    ) -> None:
        self.model, self.example, self.loss, self.whole = model, (args, kwargs), loss, whole
        self.modules = dict(model.named_modules())
        tensors = [*model.parameters(), *model.buffers(), *_tensors(self.example)]
        if any(nn.parameter.is_lazy(tensor) for tensor in tensors):
            raise ValueError("the model has lazy modules: run it once before the capture")
        if any(tensor.is_meta for tensor in tensors):
            raise ValueError("tensors on the meta device cannot be timed")
        devices = {tensor.device for tensor in tensors if tensor.device.type != "cpu"}
        self.clock, self.keeper = _Clock(devices), _Keeper(model, devices)
        self.has_backward = False

    def prepare(self) -> tuple[Any, Any]:
        """Gives copies of the inputs, which the model may write to."""
        self.keeper.rewind()
        torch.clear_autocast_cache()  # every real step casts its weights anew
        args, kwargs = tree_map_only(
            Tensor,
            lambda t: t.detach().clone().requires_grad_(t.requires_grad).clone(),
            self.example,
        )
        self.clock.wait()
        return args, kwargs

    @contextlib.contextmanager
    def watching(
        self,
        paths: Iterable[str],
        boundary: Callable[[str | None, bool, Any], None],
        calls: Counter[str],
    ) -> Iterator[None]:
        """Calls boundary(scope, begins, output) as these modules begin and end. It wraps `forward`,
        as PyTorch's split points do, so that both mean the same place."""
        running: list[str | None] = [None]

        def wrap(path: str, forward: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(forward)
            def watched(*args: Any, **kwargs: Any) -> Any:
                calls[path] += 1
                if running[-1] in self.whole:
                    return forward(*args, **kwargs)
                running.append(path)
                boundary(path, True, None)
                output = None
                try:
                    output = forward(*args, **kwargs)
                finally:
                    running.pop()
                    boundary(running[-1], False, output if path in self.whole else None)
                return output

            return watched

        with contextlib.ExitStack() as undo:
            for path in paths:
                own = self.modules[path].__dict__
                if "forward" in own:
                    undo.callback(own.__setitem__, "forward", own["forward"])
                else:
                    undo.callback(own.pop, "forward")
                own["forward"] = wrap(path, self.modules[path].forward)
            yield

    def forward(self, args: Any, kwargs: Any) -> Any:
        output = self.model(*args, **kwargs)
        return self.loss(output) if self.loss else output

    def roots(self, output: Any) -> tuple[list[Tensor], list[Tensor], list[Any]]:
        """Where backward starts, with what gradients, and the nodes that it will run."""
        own = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        roots = [t for t in _tensors(own if isinstance(own, Tensor) else output) if t.requires_grad]
        gradients = [torch.randn_like(t) / t.numel() if t.dim() else t.new_ones(()) for t in roots]
        seen, pending = set(), [root.grad_fn for root in roots]
        while pending:
            node: Any = pending.pop()
            if node is not None and node not in seen:
                seen.add(node)
                pending += [before for before, _ in node.next_functions]
        leaves = {node for node in seen if node.name() == "torch::autograd::AccumulateGrad"}
        self.keeper.before_backward(leaf.variable for leaf in leaves)
        self.has_backward = bool(roots)
        return roots, gradients, list(seen - leaves)

    def trace(self) -> _Trace:
        example = self.prepare()
        trace = _Trace(self.model, self.keeper, list(_tensors(example)))

        def boundary(scope: str | None, begins: bool, output: Any) -> None:
            trace.hand_on(output)
            trace.stretches.append(_Stretch(scope, begins, begins and scope in self.whole))

        with trace:
            with self.watching(self.modules, boundary, trace.calls):
                output = self.forward(*example)
            trace.returned = [value for t in _tensors(output) if (value := trace.read(t))]
            trace.following = False
            torch.autograd.backward(*self.roots(output)[:2])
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
                # Labels may be a slice of a whole data set, which the step does not keep alive.
                own = _is_plain(tensor) and storage not in trace.foreign
                size_bytes = tensor.untyped_storage().nbytes() if own else _bytes(tensor)
                trace.stretches[entry.stretch].saved_bytes += size_bytes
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
    output_bytes: int = 0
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
    for maker, writer in trace.overwritten:  # a stage may not write to what it has received
        for layer in layers[layer_of[maker] + 1 : layer_of[writer] + 1]:
            layer.path = None
    return layers


def _connect(trace: _Trace, layers: list[_Layer], layer_of: list[int]) -> None:
    """A layer has one output size, which every cut up to its last reader pays. So if its outputs
    are needed for different distances, the longer-lived are handed on by the layer where the others
    end, as a pipeline would hand them on."""
    outputs: list[list[tuple[int, set[int]]]] = [[] for _ in layers]
    for value in trace.values:
        maker = layer_of[value.maker]
        if readers := {layer_of[reader] for reader in value.readers} - {maker}:
            outputs[maker].append((value.size_bytes, readers))
        elif value in trace.returned:
            layers[maker].output_bytes += value.size_bytes
    for index, layer in enumerate(layers):
        end = min((max(readers) for _, readers in outputs[index]), default=index)
        for size_bytes, readers in outputs[index]:
            layer.output_bytes += size_bytes
            for reader in readers:
                layers[min(reader, end)].producers.add(index)
            if later := {reader for reader in readers if reader > end}:
                outputs[end].append((size_bytes, later))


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


def _parameter_users(step: _Step, trace: _Trace, layers: list[_Layer]) -> dict[str, list[int]]:
    users = defaultdict(list)
    for index, layer in enumerate(layers):
        for name in set().union(*(trace.stretches[i].parameters for i in layer.stretches)):
            users[name].append(index)
    scopes = [f"{trace.stretches[layer.main].scope}." for layer in layers]
    for name, _ in step.model.named_parameters():
        if name not in users:  # it still takes memory, beside its nearest relative
            shared = [len(os.path.commonprefix([scope, name])) for scope in scopes]
            users[name].append(shared.index(max(shared)))
    return dict(sorted(users.items()))


def _warnings(step: _Step) -> list[str]:
    frozen = sum(p.numel() for p in step.model.parameters() if not p.requires_grad)
    if not step.has_backward:
        return ["nothing in the model's output needs a gradient, so backward takes no time"]
    if frozen:
        return [f"{frozen:,} frozen parameters are counted with gradients and optimizer state"]
    return []


def _profile(
    step: _Step,
    trace: _Trace,
    layers: list[_Layer],
    times: list[tuple[list[float], list[float]]],
    batch_size: int | None,
) -> dict[str, Any]:
    def median_ms(layer: _Layer, direction: int) -> float:
        sums = [sum(run[direction][i] for i in layer.stretches) for run in times]
        return round(statistics.median(sums), 5)

    roles = _roles(step, [trace.stretches[layer.main] for layer in layers])
    ids: list[str] = []
    uses: Counter[str] = Counter()
    entries: list[dict[str, Any]] = []
    fed = defaultdict(list)
    for layer, role in zip(layers, roles):
        stem, name = _describe(step, trace, layer)
        uses[stem] += 1
        ids.append(stem if uses[stem] == 1 else f"{stem}#{uses[stem]}")
        for index in set().union(*(trace.stretches[i].inputs for i in layer.stretches)):
            fed[index].append(ids[-1])
        entry = {
            "id": ids[-1],
            "name": name,
            "path": layer.path,
            "role": role,
            "forward_ms": median_ms(layer, 0),
            "backward_ms": median_ms(layer, 1),
            "output_bytes": layer.output_bytes,
            "parameter_bytes": 0,
            "saved_bytes": sum(trace.stretches[i].saved_bytes for i in layer.stretches),
            "inputs": [ids[producer] for producer in sorted(layer.producers)],
        }
        entries.append({key: value for key, value in entry.items() if value is not None})
    ties = []
    sizes = {name: _bytes(parameter) for name, parameter in step.model.named_parameters()}
    for name, users in _parameter_users(step, trace, layers).items():
        for user in users:
            entries[user]["parameter_bytes"] += sizes[name]
        if len(users) > 1:
            ties.append({"name": name, "bytes": sizes[name], "layers": [ids[u] for u in users]})
    return {
        "stagecut": 1,
        "model": {
            "name": type(step.model).__name__,
            "format": "capture",
            "device": step.clock.device_name(),
            "batch_size": batch_size,
            "parameters": sum(parameter.numel() for parameter in step.model.parameters()),
            "warnings": _warnings(step),
        },
        "layers": entries,
        "ties": ties,
        "inputs": [
            {"id": f"input{i}", "name": f"Input{i}", "bytes": _bytes(tensor), "layers": fed[i]}
            for i, tensor in enumerate(_tensors(step.example))
        ],
    }
