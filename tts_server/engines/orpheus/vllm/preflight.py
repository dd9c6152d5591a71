"""The checks of a start of vLLM that can be made before the weights are downloaded."""

import functools

from tts_server.config.settings import Settings
from tts_server.engines import machine
from tts_server.engines.hub import cache_folder, fetch_file
from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.sizing.device import Device, is_cpu_build
from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.options import VllmOptions, check_quantization, sized_for_adapters
from tts_server.engines.orpheus.sizing.shape import ModelShape, fetch_shape
from tts_server.engines.orpheus.vllm.arguments import attention_backend
from tts_server.engines.orpheus.vllm.weights import Adapter, fetch_adapter, weights_to_download
from tts_server.engines.preflight import Finding, run_check
from tts_server.errors import InvalidSettings


class Preflight:
    """The checks of the machine, the model and the settings, with what they learn on the way."""

    def __init__(self, settings: Settings, profile: Profile, options: VllmOptions, device: Device | None) -> None:
        self._settings = settings
        self._profile = profile
        self._options = options
        self._device = device

    @functools.cached_property
    def shape(self) -> ModelShape:
        return fetch_shape(self._options.model, self._profile.ids)

    @functools.cached_property
    def options(self) -> VllmOptions:
        """The given options, with the room that the adapters need."""
        return sized_for_adapters(self._options, on_cpu=is_cpu_build())

    @functools.cached_property
    def adapters(self) -> tuple[Adapter, ...]:
        return tuple(fetch_adapter(source, self.shape) for source in self.options.adapters)

    def findings(self) -> list[Finding]:
        """Blocks while it asks the machine and the hub."""
        on_cuda = not is_cpu_build() and machine.torch_cuda() is not None
        checks = {**machine.CHECKS, "attention": self._attention} if on_cuda else {}
        findings = [run_check(name, check) for name, check in {**checks, "model": self._model}.items()]
        if self._options.adapters and not findings[-1].error:
            findings.append(run_check("adapters", self._adapters))
        if findings[-1].error:  # The rest need the configs of these.
            return findings
        findings += [
            run_check("quantization", lambda: check_quantization(self.shape, self._options)),
            run_check("memory", self._memory),
        ]
        size = weights_to_download(self._options)
        if not size:
            return [*findings, Finding("disk", "no download is known to be needed")]
        return [
            *findings,
            run_check("disk", lambda: self._disk(size)),
            run_check("other downloads", self._other_downloads),
        ]

    def _attention(self) -> str:
        backend = attention_backend(self._options, self._device)
        return f"{backend}, since FlashInfer's kernels cannot be built here" if backend else "left to vLLM"

    def _model(self) -> str:
        layout = self._profile.prompt
        if (token := max(layout.opening + layout.closing)) >= self.shape.vocab_size:
            raise InvalidSettings(
                f"The profile {self._profile.name} has the id {token} in its prompt, and {self._options.model} has "
                f"only {self.shape.vocab_size} ids. Check the settings model and profile."
            )
        return f"{self._options.model}, of {self.shape.num_hidden_layers} layers"

    def _adapters(self) -> str:
        return f"{len(self.adapters)} can be loaded, in slots of rank {self.options.max_lora_rank}"

    def _memory(self) -> str:
        if self._device is None:
            return "not planned, since nvidia-smi does not give it"
        plan = MemoryPlan(self.shape, self.options, self._device)
        plan.check()
        return f"{plan.typical_streams} streams of typical segments fit in {self._device.name}"

    def _disk(self, size: int) -> str:
        return machine.check_room(cache_folder(), size, "the model", "set HF_HOME to a folder on a larger disk")

    def _other_downloads(self) -> str:
        """The codec and the tokenizer load after the weights, which is late to find a gated or mistyped name."""
        fetch_file(self._settings.codec, "config.json")
        fetch_file(self._settings.tokenizer or self._settings.model or self._options.model, "tokenizer.json")
        return "the codec and the tokenizer can be had"
