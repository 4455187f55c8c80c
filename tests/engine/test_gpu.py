"""The GPU's script and code path, as far as a CPU can show them."""

import sys

import numpy as np
import pytest
import torch
from torch import nn

import certify
from certify.formats.target import Target
from certify.models.neural.loading import from_folder
from certify.models.neural.network import Network
from tests.media import SHAPES, reviews, small_cnn, tiny_bert, write_shapes
from tests.simulations import gpu
from tests.support import ACCURACY, given, people, scheme, unlimited

REASONS = {"id": "reasons", "spec": "transparency/reasoning-errors"}
ATTACK = given({"id": "attack", "spec": "security/gradient-attack"}, sample=5)
VARIANCE = {"id": "variance", "spec": "fairness/protected-variance"}


def test_without_cuda_the_script_says_so_and_fails(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(sys, "argv", ["gpu"])
    assert gpu.main() == 2
    out, err = capsys.readouterr()
    assert (out, "finds no CUDA device" in err) == ("", True)


def test_the_scripts_work_stays_on_its_device_and_wrong_results_are_caught(capsys):
    for job in gpu.jobs(True, "cpu"):
        torch.set_default_device("meta")
        try:
            right = job.run("cpu")
        finally:
            torch.set_default_device(None)
        for wrong in (0 * right, np.full(right.shape, np.nan)):
            results = {"cpu": right, "cuda": wrong}
            assert not gpu.report([job._replace(run=results.get)], "cuda"), job.work
    assert capsys.readouterr().out.count("DIFFER") == 10


def test_torch_trains_the_agents_policy_as_well_as_numpy():
    job = gpu.policy(small=True)
    assert job.gap(job.run("cpu"), job.run("cpu:0")) <= job.allowed  # Only "cpu" takes numpy.


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_agrees_with_the_cpu_on_the_scripts_work():
    assert gpu.report(gpu.jobs(True, "cuda"), "cuda")


class Cramped(nn.Module):
    """It has memory for so many rows, and for fewer where it must keep gradients."""

    def __init__(self, inner, rows, with_gradients=None):
        super().__init__()
        self.inner, self.calls = inner, []
        self.room = {False: rows, True: rows if with_gradients is None else with_gradients}

    def forward(self, inputs):
        self.calls.append(len(inputs))
        if len(inputs) > self.room[torch.is_grad_enabled()]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return self.inner(inputs)


def test_a_batch_is_halved_until_it_fits_and_then_stays_so():
    module, rows = Cramped(nn.Identity(), 30), np.arange(100.0)[:, None]
    network = Network(module, [], "cpu")
    for _ in range(2):
        assert network.outputs(rows, 1000).tolist() == rows.tolist()
    assert module.calls == [100, 50, *[25] * 8]


def test_another_error_is_not_taken_for_a_lack_of_memory():
    module = Cramped(nn.Linear(3, 1), 100)
    with pytest.raises(RuntimeError, match="shapes"):
        Network(module, [], "cpu").outputs(np.zeros((8, 2)), 8)
    assert module.calls == [8]


def measured(target, *requirements):
    report = certify.assess(target, scheme(unlimited(ACCURACY), *requirements), device="cpu")
    assert all(found.n and not found.row_counts.failed for found in report.findings), report
    return [(found.estimate, [case.row for case in found.cases]) for found in report.findings]


@pytest.fixture
def images(project):
    data, boxes = write_shapes(project.folder, 24)
    torch.manual_seed(0)
    return {"data": data, **SHAPES, "reasoning": {"boxes": project.write("b.csv", boxes).name}}


def test_little_memory_changes_no_finding_on_images(images):
    module = small_cnn()
    cramped, sizes = Cramped(module, 7, with_gradients=2), []
    cramped.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    found = measured({**images, "model": cramped}, REASONS, ATTACK)
    assert found == measured({**images, "model": module}, REASONS, ATTACK)
    assert max(sizes) > 7


@pytest.mark.parametrize("requirement", [REASONS, ATTACK], ids=["grad-cam", "attack"])
def test_no_memory_for_one_gradient_ends_the_run_and_blames_no_row(images, requirement):
    with pytest.raises(certify.InputError, match="too little memory"):
        measured({**images, "model": Cramped(small_cnn(), 7, with_gradients=0)}, requirement)


def test_little_memory_changes_no_finding_on_a_table_and_none_ends_the_run():
    torch.manual_seed(0)
    module, data = nn.Linear(2, 2), people(300).assign(sex=lambda f: (f.sex == "Male") * 1)
    target = {"data": data, "label": "y", "classes": ["no", "yes"], "features": ["x", "sex"]}
    target |= {"protected": ["sex"], "returns": "logits"}
    expected = measured({**target, "model": module}, VARIANCE)
    assert measured({**target, "model": Cramped(module, 9)}, VARIANCE) == expected
    with pytest.raises(certify.InputError, match="too little memory"):
        measured({**target, "model": Cramped(module, 0)}, VARIANCE)


def test_little_memory_changes_no_answer_on_texts(tmp_path):
    def cramped(module, arguments, named):
        if len(named["input_ids"]) > 2:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")

    tiny_bert(tmp_path)
    model = from_folder(tmp_path, Target(name="Text", model="m", data="d", text=["text"]), "cpu")
    frame = reviews(40)[["text"]]
    expected = model.probabilities(frame)
    model.network.module.register_forward_pre_hook(cramped, with_kwargs=True)
    assert model.probabilities(frame) == pytest.approx(expected, abs=1e-4)
