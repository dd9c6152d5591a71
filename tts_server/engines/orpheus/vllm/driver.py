"""The driver of vLLM's AsyncLLMEngine. This runs in the host."""

import asyncio
import contextlib
import dataclasses
import difflib
import secrets
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, NoReturn

from vllm import AsyncEngineArgs, AsyncLLMEngine, RequestOutput, SamplingParams
from vllm import __version__ as installed_version
from vllm.config import VllmConfig
from vllm.inputs import tokens_input
from vllm.lora.request import LoRARequest
from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
from vllm.platforms import current_platform
from vllm.plugins import load_general_plugins
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.output_processor import RequestState

from tts_server.engines.base import FastPath
from tts_server.engines.orpheus.sizing.options import HOW_TO_MERGE
from tts_server.engines.orpheus.source import GenerationRequest, SourceLimits
from tts_server.engines.orpheus.vllm.messages import (
    CheckArguments,
    Fault,
    Generate,
    HostFailure,
    HostMessage,
    LoadModel,
    ModelLoaded,
    NewTokens,
    RequestEnded,
)
from tts_server.engines.voices import Sampling
from tts_server.snac import CODEBOOK_SIZE, SLOTS

_EXTENSION = f"{__package__}.runners.SlotSamplerExtension"
_SCHEDULER = f"{__package__}.scheduler.DecodeScheduler"
_SCHEDULER_VERSION = "0.32.0"
"""The release that our scheduler was compared with, step by step. It depends on vLLM's private fields."""
_NEED_STOCK_SAMPLER = ("speculative_config", "logits_processors", "watermark_config", "worker_extension_cls")
_TRIAL_LENGTHS = range(SLOTS + 1, SLOTS + 4)
"""A whole frame and the turn to the next, in a batch that a CUDA graph must pad and that then shrinks."""
_TOP_P_VARIANTS_UP_TO = 80
"""On a GPU, vLLM compiles its top-p kernel anew for several batch sizes, of which this is the last."""


def check_installation(check: CheckArguments) -> None:
    known = [field.name for field in dataclasses.fields(AsyncEngineArgs)]
    for name in check.names:
        if name not in known:
            closest = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {closest[0]}?" if closest else "It takes the fields of AsyncEngineArgs."
            raise HostFailure(Fault.SETTINGS, f"vLLM has no argument {name}, which engine_args names. {advice}")
    # Plugins may bring quantization methods.
    load_general_plugins()  # type: ignore[no-untyped-call]
    if check.quantization and check.quantization not in QUANTIZATION_METHODS:
        raise HostFailure(
            Fault.SETTINGS,
            f"vLLM has no quantization method {check.quantization}. "
            "Use fp8, or a checkpoint in AWQ, GPTQ or compressed-tensors form.",
        )
    if not current_platform.device_type:
        raise HostFailure(Fault.ENGINE, "It finds no GPU. Check the driver with nvidia-smi, or set engine to piper.")


def why_stock_scheduler(config: VllmConfig, *, logs_stats: bool, version: str = installed_version) -> str | None:
    """Why our scheduler cannot stand in for vLLM's, if it cannot."""
    if version.partition("+")[0] != _SCHEDULER_VERSION:
        return f"it is made for vLLM {_SCHEDULER_VERSION}, and this is {version}"
    model, scheduler, parallel = config.model_config, config.scheduler_config, config.parallel_config
    features = {
        "another scheduler_cls": scheduler.scheduler_cls,
        "priorities": scheduler.policy != "fcfs",
        "a long_prefill_token_threshold": scheduler.long_prefill_token_threshold,
        "a watermark of free cache": scheduler.watermark,
        "prefix caching": config.cache_config.enable_prefix_caching,
        "a cache that is shared or offloaded": config.kv_transfer_config or config.ec_transfer_config,
        "layers without full attention": model.is_hybrid or model.get_sliding_window() or model.attention_chunk_size,
        "pipeline parallelism": parallel.pipeline_parallel_size > 1,
        "data parallelism": parallel.data_parallel_size > 1,
        "context parallelism": parallel.decode_context_parallel_size * parallel.prefill_context_parallel_size > 1,
        "vLLM's statistics": logs_stats,
        "outputs besides ids": config.aux_output_config.enabled or model.return_sampling_mask,
    }
    return next((f"it does not work with {name}" for name, is_used in features.items() if is_used), None)


class VllmDriver:
    """The owner of vLLM's engine, which builds it, tries the tuned model step on it, and runs requests."""

    def __init__(self, load: LoadModel) -> None:
        arguments = load.arguments
        self._ids = load.profile.ids
        self._trial_prompt = load.profile.prompt.opening + load.profile.prompt.closing
        self._adapters = {
            adapter.source: LoRARequest(f"adapter-{number}", number, adapter.folder)
            for number, adapter in enumerate(load.adapters, 1)
        }
        self._stock_because = load.stock_because
        if taken := next(filter(arguments.get, _NEED_STOCK_SAMPLER), None):
            self._stock_because = f"engine_args sets {taken}"
        if self._tuned:
            arguments = {"worker_extension_cls": _EXTENSION, "stream_interval": SLOTS} | arguments
            hold_back_first_id()
        engine_args = AsyncEngineArgs(**arguments)
        self._config = engine_args.create_engine_config()
        # Which runner a model gets is known only from the finished config.
        if self._tuned and not self._config.use_v2_model_runner and self._config.scheduler_config.async_scheduling:
            engine_args.async_scheduling = False
            self._config = engine_args.create_engine_config()
        self._why_stock_scheduler = self._stock_because or why_stock_scheduler(
            self._config, logs_stats=not engine_args.disable_log_stats
        )
        if not self._why_stock_scheduler:
            self._config.scheduler_config.scheduler_cls = _SCHEDULER
        self._llm = AsyncLLMEngine.from_vllm_config(
            self._config,
            enable_log_requests=engine_args.enable_log_requests,
            disable_log_stats=engine_args.disable_log_stats,
        )

    async def warm_up(self) -> ModelLoaded:
        """Install the tuned step and prove it, or compile all that the stock one may need."""
        why_whole_layer = self._stock_because
        if self._tuned:
            try:
                # Only plain values reach the worker.
                install = self._llm.collective_rpc("install_slot_sampler", args=(dataclasses.asdict(self._ids),))
                why_whole_layer = next(filter(None, await self._answer_to(install)), None)
                await asyncio.gather(*map(self._try_slots, _TRIAL_LENGTHS))
            except Exception as error:
                raise HostFailure(Fault.TUNING, str(error) or type(error).__name__) from error
        elif current_platform.device_type != "cpu":
            await self._pass_through_every_batch_size()
        await self._load_adapters()
        cache = self._config.cache_config
        limits = SourceLimits(
            streams=self._config.scheduler_config.max_num_seqs,
            context=self._config.model_config.max_model_len,
            cache=((cache.num_gpu_blocks or 0) - 1) * cache.block_size,  # vLLM keeps one block back.
            block=cache.block_size,
            fast_paths=self._fast_paths(why_whole_layer),
        )
        return ModelLoaded(limits)

    async def generate(self, message: Generate, send: Callable[[HostMessage], None]) -> None:
        """Send the request's ids and then its end. Cancelling this aborts the request."""
        try:
            async with contextlib.aclosing(self._outputs(f"tts-{message.number}", message.request)) as outputs:
                async for output in outputs:
                    reply = output.outputs[0]
                    if ids := list(reply.token_ids[:-1] if reply.finish_reason == "stop" else reply.token_ids):
                        send(NewTokens(message.number, ids))
            if reply.finish_reason not in ("stop", "length"):
                raise RuntimeError(f"it ended with the reason {reply.finish_reason}")
            send(RequestEnded(message.number, out_of_budget=reply.finish_reason == "length"))
        except Exception as error:
            if not self._llm.errored:  # If it is, `watch` tells every caller at once.
                send(RequestEnded(message.number, error=str(error.__cause__ or error)))

    async def watch(self) -> NoReturn:
        while not self._llm.errored:
            await asyncio.sleep(0.1)
        raise HostFailure(Fault.CORE, "The engine core died.")

    @property
    def _tuned(self) -> bool:
        return self._stock_because is None

    async def _answer_to(self, call: Coroutine[Any, Any, Any]) -> Any:
        """vLLM would wait for ever for the answer of a core that has died."""
        tasks = asyncio.create_task(call), asyncio.create_task(self.watch())
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        return done.pop().result()

    def _fast_paths(self, why_whole_layer: str | None) -> tuple[FastPath, ...]:
        interval = self._config.scheduler_config.stream_interval
        why_in_parts = self._stock_because or (f"stream_interval is {interval}" if interval % SLOTS else None)
        paths = [
            ("slot sampler", self._stock_because, "it passed its trial"),
            ("short output layer", why_whole_layer, "its audio logits equal the model's own"),
            ("hand-over of whole frames", why_in_parts, f"stream_interval is {interval}"),
            ("decode scheduler", self._why_stock_scheduler, "it knows this vLLM and these settings"),
        ]
        if current_platform.device_type != "cpu":
            graphs = self._config.compilation_config
            mode = f"vLLM's cudagraph_mode is {graphs.cudagraph_mode}"
            reach = f"{mode}, for steps of up to {graphs.max_cudagraph_capture_size} tokens"
            paths.append(("model's CUDA graph", None if graphs.cudagraph_mode else mode, reach))
        return tuple(FastPath(name, why_off is None, why_off or why_on) for name, why_off, why_on in paths)

    async def _load_adapters(self) -> None:
        """A request would load its own, but every stream would wait for that, and a failure would end them all."""
        for source, adapter in self._adapters.items():
            try:
                await self._answer_to(self._llm.add_lora(adapter))
            except HostFailure:
                raise
            except Exception as error:
                cause = str(error).strip().removesuffix(".")
                raise HostFailure(
                    Fault.SETTINGS, f"vLLM refuses the adapter {source}: {cause}. {HOW_TO_MERGE}"
                ) from error
        # On a GPU, the adapters' kernels are compiled when they are first used.
        await asyncio.gather(*(self._trial(2, source) for source in self._adapters))

    async def _try_slots(self, length: int) -> None:
        ids = await self._trial(length)
        slots = [(token - self._ids.first_audio) // CODEBOOK_SIZE for token in ids]
        if slots != [position % SLOTS for position in range(length)]:
            raise RuntimeError(f"the ids {ids} are not whole frames")

    async def _pass_through_every_batch_size(self) -> None:
        """Seeded replies that end two steps apart. Otherwise one caller's seed could pause everyone for a compile."""
        largest = min(self._config.scheduler_config.max_num_seqs, _TOP_P_VARIANTS_UP_TO)
        await asyncio.gather(*(self._trial(largest + 2 * place) for place in range(largest)))

    async def _trial(self, length: int, adapter: str | None = None) -> list[int]:
        request = GenerationRequest(self._trial_prompt, length, Sampling(seed=length), adapter)
        outputs = self._outputs(f"trial-{length}-{adapter}", request, may_end=False)
        return [token async for output in outputs for token in output.outputs[0].token_ids]

    def _outputs(
        self, name: str, request: GenerationRequest, may_end: bool = True
    ) -> AsyncGenerator[RequestOutput, None]:
        sampling = request.sampling
        # The slot sampler draws from a seed always. The stock one is quicker without.
        seed = secrets.randbits(63) if sampling.seed is None and self._tuned else sampling.seed
        parameters = SamplingParams(
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            repetition_penalty=sampling.repetition_penalty,
            # To vLLM -1 means no seed, and a seed beyond 63 bits would crash its core.
            seed=None if seed is None else seed % (1 << 63),
            max_tokens=request.max_tokens,
            # The slot sampler has this rule built in, and vLLM's bookkeeping for it would only cost time.
            min_tokens=0 if self._tuned else request.min_tokens,
            stop_token_ids=[self._ids.end_of_speech] if may_end else [],
            ignore_eos=True,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
            extra_args={"spoken": request.spoken},  # For the slot sampler.
        )
        adapter = self._adapters[request.adapter] if request.adapter else None
        return self._llm.generate(tokens_input(list(request.prompt)), parameters, name, lora_request=adapter)


def hold_back_first_id() -> None:
    """Make vLLM's `stream_interval` fall on the ends of frames.

    vLLM sends a reply's first id alone, and counts the interval from there: every frame would be one step late.
    """
    stock = RequestState.make_request_output

    def make_request_output(
        state: Any, new_token_ids: Any, pooling_output: Any, finish_reason: Any, *more: Any, **named: Any
    ) -> Any:
        if finish_reason is None and state.detokenizer.num_output_tokens() < state.stream_interval:
            return None
        return stock(state, new_token_ids, pooling_output, finish_reason, *more, **named)

    setattr(RequestState, stock.__name__, make_request_output)
