"""One training step of a small model: whole, and as a pipeline."""

import torch
from torch.utils._pytree import tree_map_only

from pipeline import plan_of
from stagecut_capture import Pipeline, capture

MICROBATCHES = 4


def built(build):
    """The same on every rank."""
    torch.manual_seed(0)
    return build()


def microbatch(value, index):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.chunk(MICROBATCHES)[index], value)


def call(model, inputs):
    if isinstance(inputs, dict):
        return model(**inputs)
    return model(*inputs) if isinstance(inputs, tuple) else model(inputs)


def capture_job(job, file=None, **options):
    loss = job.loss and (lambda output: job.loss(output, microbatch(job.target, 0)))
    return capture(job.model, microbatch(job.inputs, 0), file, loss=loss, repeats=1, **options)


def gradients_of(model):
    return {name: p.grad for name, p in model.named_parameters() if p.requires_grad}


def train_whole(build, steps=1):
    job, losses = built(build), []
    for index in [*range(MICROBATCHES)] * steps:
        output = call(job.model, microbatch(job.inputs, index))
        loss = job.loss(output, microbatch(job.target, index)) if job.loss else output.loss
        (loss / MICROBATCHES).backward()
        losses.append(loss.detach())
    return losses, gradients_of(job.model)


def pipeline_of(job, export, **options):
    return Pipeline(
        job.model, microbatch(job.inputs, 0), *plan_of(export), loss=job.loss, **options
    )


def train_split(build, export, steps=1):
    """On each rank."""
    job = built(build)
    pipeline = pipeline_of(job, export)
    losses = [loss for _ in range(steps) for loss in pipeline.step(job.inputs, job.target)]
    return losses, gradients_of(pipeline)


def assert_same_training(parts, whole):
    """A weight that got no gradient in the whole model may get zeros in a pipeline."""
    losses, gradients = whole
    torch.testing.assert_close(
        [loss for own, _ in parts for loss in own], losses, rtol=1e-5, atol=0
    )
    assert {name for _, own in parts for name in own} == set(gradients)
    most = max(
        float(gradient.abs().max()) for gradient in gradients.values() if gradient is not None
    )
    assert most > 0
    for name, gradient in (item for _, own in parts for item in own.items()):
        if gradients[name] is None:
            assert gradient is None or not gradient.any(), name
        else:
            torch.testing.assert_close(
                {name: gradient}, {name: gradients[name]}, rtol=1e-4, atol=1e-6 * most
            )
