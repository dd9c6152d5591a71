"""The compiled kernels give what torch's own operations give, and the codec does without them where it must."""

import ctypes
import shutil
import subprocess
from random import Random
from types import SimpleNamespace

import pytest
import torch

from testbed.snac_reference import random_frames
from tests.codec.streams import assert_exact, step_at_random
from tests.support.machine import stand_in
from tts_server.codec.geometry import TAPS
from tts_server.codec.kernels import cpu, cuda
from tts_server.codec.kernels.base import SOURCE, Filter, Scales
from tts_server.codec.kernels.compiled import CompiledKernels, compile_kernels
from tts_server.codec.kernels.plain import PlainKernels
from tts_server.codec.signals import Signal, SignalClock, SignalWindow
from tts_server.codec.startup import prepare
from tts_server.utils import scratch

CHANNELS = 12
FRAMES = random_frames(4)


class DriverOnTheCpu:
    """The part of CUDA's driver that we use. It runs a GPU's tasks with the same source, compiled for the CPU."""

    def __init__(self):
        self._program = cpu.compile_program(cuda.TILING)
        self._names = []

    def cuModuleLoadData(self, module, binary):
        return 0

    def cuModuleGetFunction(self, function, module, name):
        self._names.append(name.decode())
        function._obj.value = len(self._names)
        return 0

    def cuLaunchKernel(self, function, blocks, *rest):
        _, _, threads, _, _, _shared_bytes, _stream, [address], _extra = rest
        call = (ctypes.c_int64 * 46).from_address(address)
        tasks = call[-1]
        assert tasks <= blocks * threads < tasks + threads
        self._program.launch(self._names[function.value - 1], call, tasks)
        return 0


@pytest.fixture(
    params=[
        "as for a CPU",
        pytest.param("as for a GPU", marks=pytest.mark.cuda_on_cpu),
        pytest.param("on a GPU", marks=pytest.mark.cuda),
    ]
)
def where(request):
    return request.param


@pytest.fixture
def device(where):
    return torch.device("cuda:0" if where == "on a GPU" else "cpu")


@pytest.fixture
def compiled(where, device, monkeypatch):
    if where != "as for a GPU":
        return compile_kernels(device, [CHANNELS])
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=0))
    return CompiledKernels(cuda.CudaProgram(b"", DriverOnTheCpu()))


@pytest.fixture(params=["32 bits", "16 bits"])
def kind(request, device):
    return torch.float32 if request.param == "32 bits" else {"cpu": torch.bfloat16, "cuda": torch.float16}[device.type]


def random_window(past_length, length, kind, device="cpu"):
    """Of a stream at its start, one in its middle, and one that ends after the first of the step's two frames."""
    torch.manual_seed(0)
    past, (main, side) = 5 * torch.randn(3, past_length, CHANNELS), 5 * torch.randn(2, 3, length, CHANNELS)
    past[0] = torch.nan
    past, spans = past.to(device), torch.tensor([[0, 2], [9, 11], [9, 10]], device=device)
    signal = Signal(main.to(device, kind), side.to(device, kind), torch.randn(3, length, 1).to(device))
    return SignalWindow(
        past, signal, torch.full_like(past, torch.nan), SignalClock(length // 2, past_length + 3), spans
    )


def scales_on(device):
    """Those of a snake with other alphas in each channel, of which the first is tiny."""
    alpha = torch.linspace(1e-6, 1.2, CHANNELS).to(device)
    return Scales(alpha, 1 / alpha)


def assert_close(actual, expected):
    """To the last bit of a 16-bit value, which may be rounded the other way."""
    tolerance = max(torch.finfo(expected.dtype).eps, 1e-5)
    torch.testing.assert_close(actual.cpu(), expected, rtol=tolerance, atol=1e-4)


@pytest.mark.parametrize(("past_length", "neighbours", "length"), [(1, 2, 4), (1, 2, 256), (6, 1, 300)])
def test_snake(compiled, device, kind, past_length, neighbours, length):
    ours, plain = (random_window(past_length, length, kind, place) for place in (device, "cpu"))
    expected = PlainKernels().snake(plain, scales_on("cpu"), neighbours, kind)
    assert_close(compiled.snake(ours, scales_on(device), neighbours, kind), expected)
    assert_close(ours.next_past, plain.next_past)


@pytest.mark.parametrize(("dilation", "length"), [(1, 32), (1, 256), (3, 386), (9, 32), (9, 2048)])
def test_snake_filter_snake(compiled, device, kind, dilation, length):
    ours, plain = (random_window((TAPS - 1) * dilation, length, kind, place) for place in (device, "cpu"))
    taps, bias = torch.randn(TAPS, CHANNELS), torch.randn(CHANNELS) * scales_on("cpu").input
    our_filter = Filter(taps.to(device), bias.to(device), dilation)
    actual = compiled.snake_filter_snake(ours, scales_on(device), our_filter, kind)
    expected = PlainKernels().snake_filter_snake(plain, scales_on("cpu"), Filter(taps, bias, dilation), kind)
    for our_part, plain_part in zip((*actual, ours.next_past), (*expected, plain.next_past), strict=True):
        assert_close(our_part, plain_part)


def test_a_card_gets_shorter_runs_only_until_it_has_enough_tasks():
    last_stage = 2048 * 64  # The values of one frame.
    assert [cuda.TILING.run_for(frames * last_stage) for frames in (1, 4, 8, 16, 128)] == [4, 8, 16, 32, 32]
    assert cpu.TILING.run_for(last_stage) == cpu.TILING.run


def test_an_error_of_the_driver_is_raised(monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=0))
    program = cuda.CudaProgram(b"", SimpleNamespace(cuModuleLoadData=lambda *_: 209))
    with pytest.raises(RuntimeError, match="cuModuleLoadData gave error 209"):
        CompiledKernels(program).snake(random_window(1, 4, torch.float32), scales_on("cpu"), 2, torch.float32)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs CUDA's compiler")
def test_the_source_compiles_as_cuda_and_keeps_its_sums_in_registers(tmp_path):
    command = ["nvcc", "-x", "cu", "-ptx", "-Werror", "all-warnings", *cuda.TILING.as_options(), SOURCE]
    subprocess.run([*command, "-o", tmp_path / "kernels.ptx"], check=True)
    code = (tmp_path / "kernels.ptx").read_text()
    assert ".entry snake(" in code
    assert ".entry snake_filter_snake(" in code
    assert ".local" not in code


@pytest.fixture
def start_with(narrow, tmp_path, monkeypatch, caplog):
    """Starts the codec with a script for its compiler, and gives its verdict on the kernels and the warnings."""
    monkeypatch.setattr(cpu, "compile_program", cpu.compile_program.__wrapped__)

    def start(script, compile=None):
        monkeypatch.setenv("CC", f"{stand_in(tmp_path / 'cc', script) if script else tmp_path / 'absent'} -pipe")
        before = set(scratch.own_folder().iterdir())
        stepper = prepare(narrow, "cpu", "float32", compile, 1)
        assert set(scratch.own_folder().iterdir()) <= before
        assert_exact(step_at_random(stepper, [(FRAMES, 1)], Random(0))[0], narrow, FRAMES, 1)
        [choice] = [choice for choice in stepper.choices if choice.name == "compiled kernels"]
        return choice, [record.message for record in caplog.records if record.levelname == "WARNING"]

    return start


@pytest.mark.slow
def test_a_missing_compiler_is_no_cause_for_a_warning(start_with):
    choice, warnings = start_with(None)
    assert (choice.on, warnings) == (False, [])
    assert "absent, which does not exist" in choice.why


@pytest.mark.slow
def test_it_is_one_for_whoever_asked_for_the_kernels(start_with):
    _, [warning] = start_with(None, compile=True)
    assert "codec_compile is true" in warning


@pytest.mark.slow
def test_a_compiler_without_openmp_will_do(start_with):
    choice, warnings = start_with('case "$*" in *-fopenmp*) exit 1;; esac; exec cc "$@"')
    assert (choice.on, warnings) == (True, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'cannot find crti.o' >&2; exit 1", "cannot find crti.o"),
        ("exit 3", "status 3"),
        ("exit 0", "kernels.so"),
        ("exec sleep 60", "did not finish"),
    ],
)
def test_a_compiler_that_fails_or_hangs_costs_only_a_warning(start_with, monkeypatch, script, cause):
    monkeypatch.setattr(cpu, "COMPILE_SECONDS", 0.2 if "sleep" in script else 20)
    choice, [warning] = start_with(script)
    assert not choice.on
    assert cause in choice.why
    assert cause in warning


@pytest.mark.slow
def test_kernels_that_are_slightly_wrong_are_refused_with_a_warning(start_with, tmp_path, monkeypatch):
    wrong = tmp_path / "wrong.c"
    wrong.write_text(SOURCE.read_text().replace("0.999999991f", "1.001f"))
    monkeypatch.setattr(cpu, "SOURCE", wrong)
    choice, [warning] = start_with('exec cc "$@"')
    assert not choice.on
    assert "without compiled kernels, and so more slowly: the signal stays" in warning
