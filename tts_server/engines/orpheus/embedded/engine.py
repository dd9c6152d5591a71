"""AsyncLLMEngine, built, proved and driven. This runs in the host."""

import asyncio
import contextlib
import dataclasses
import difflib
import math
from collections.abc import AsyncGenerator, Callable
from typing import Any, NoReturn

from vllm import AsyncEngineArgs, AsyncLLMEngine, RequestOutput, SamplingParams
from vllm.inputs import tokens_input
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind

from tts_server.engines.base import Sampling
from tts_server.engines.orpheus import layout
from tts_server.engines.orpheus.embedded.messages import (
    MASK_SLOTS,
    Ended,
    Failure,
    Fault,
    Generate,
    Loaded,
    Message,
    Tokens,
)
from tts_server.engines.orpheus.source import SourceLimits, TokenRequest

_SLOT_MASK = f"{__package__}.slots:SlotMaskV"
_OUTPUT_LAYER = f"{__package__}.output_layer.OutputLayerExtension"
_TRIAL_PROMPT = (
    layout.START_OF_HUMAN,
    layout.BEGIN_OF_TEXT,
    layout.END_OF_TEXT,
    layout.END_OF_HUMAN,
    layout.START_OF_AI,
    layout.START_OF_SPEECH,
)
_TRIAL_TOKENS = layout.SLOTS + 1
"""A whole frame, and the turn to the next."""


def check_installation(argument_names: list[str]) -> None:
    known = [field.name for field in dataclasses.fields(AsyncEngineArgs)]
    for name in argument_names:
        if name not in known:
            closest = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {closest[0]}?" if closest else "It takes the fields of AsyncEngineArgs."
            raise Failure(Fault.SETTINGS, f"vLLM has no argument {name}, which engine_args names. {advice}")
    if not current_platform.device_type:
        raise Failure(Fault.ENGINE, "It finds no GPU. Check the driver with nvidia-smi, or set engine to piper.")


class Engine:
    def __init__(self, arguments: dict[str, Any], *, tuned: bool) -> None:
        self._left_out: list[str] = []
        self._masked = tuned and not arguments.get("speculative_config")
        self._shortened = self._masked and not arguments.get("worker_extension_cls")
        if tuned and not self._masked:
            self._left_out.append("Speculative decoding runs the stock model step, with no slot mask.")
        elif tuned and not self._shortened:
            self._left_out.append("The output layer keeps its text rows, since worker_extension_cls is taken.")
        if self._shortened:
            arguments = {**arguments, "worker_extension_cls": _OUTPUT_LAYER}
        engine_args = AsyncEngineArgs(**arguments)
        self._config = engine_args.create_engine_config()
        if self._masked:
            # Which runner a model gets is known only from the finished config.
            adapter = _SLOT_MASK + ("2" if self._config.use_v2_model_runner else "1")
            model_config = self._config.model_config
            model_config.logits_processors = [*(model_config.logits_processors or []), adapter]
        self._llm = AsyncLLMEngine.from_vllm_config(
            self._config,
            enable_log_requests=engine_args.enable_log_requests,
            disable_log_stats=engine_args.disable_log_stats,
        )

    async def warm_up(self) -> Loaded:
        """Shorten the output layer, and prove that the tuned step gives whole frames."""
        if self._masked:
            try:
                await self._tune()
            except Exception as error:
                raise Failure(Fault.TUNING, str(error) or type(error).__name__) from error
        cache, context = self._config.cache_config, self._config.model_config.max_model_len
        usable_blocks = (cache.num_gpu_blocks or 0) - 1  # vLLM keeps one back.
        streams = min(
            usable_blocks // math.ceil(context / cache.block_size), self._config.scheduler_config.max_num_seqs
        )
        return Loaded(SourceLimits(max(1, streams), context))

    async def generate(self, order: Generate, send: Callable[[Message], None]) -> None:
        """Send the request's ids and then its end. Cancelling this aborts the request."""
        ids: list[int] = []
        try:
            async with contextlib.aclosing(self._outputs(f"tts-{order.number}", order.request)) as outputs:
                async for output in outputs:
                    reply = output.outputs[0]
                    ids += reply.token_ids
                    if reply.finish_reason == "stop":
                        ids.pop()
                    # Masked ids fall into frames by their count, and a part of a frame is no use to the codec.
                    ready = len(ids) - (len(ids) % layout.SLOTS if self._masked and not output.finished else 0)
                    if ready:
                        send(Tokens(order.number, ids[:ready]))
                        del ids[:ready]
            if reply.finish_reason not in ("stop", "length"):
                raise RuntimeError(f"it ended with the reason {reply.finish_reason}")
            send(Ended(order.number, out_of_budget=reply.finish_reason == "length"))
        except Exception as error:
            if not self._llm.errored:  # If it is, `watch` tells every caller at once.
                send(Ended(order.number, error=str(error.__cause__ or error)))

    async def watch(self) -> NoReturn:
        while not self._llm.errored:
            await asyncio.sleep(0.1)
        raise Failure(Fault.CORE, "The engine core died.")

    async def _tune(self) -> None:
        if self._shortened:
            reasons = await self._llm.collective_rpc("drop_text_rows")
            if reason := next(filter(None, reasons), None):
                self._left_out.append(f"The output layer keeps its text rows, since {reason}.")
        # On a GPU, a request with a seed takes another sampling kernel than one without.
        for seed in (None, 0):
            request = TokenRequest(_TRIAL_PROMPT, _TRIAL_TOKENS, Sampling(seed=seed))
            outputs = self._outputs(f"trial-{seed}", request, min_tokens=_TRIAL_TOKENS)
            ids = [token async for output in outputs for token in output.outputs[0].token_ids]
            slots = [(token - layout.FIRST_AUDIO) // layout.CODEBOOK_SIZE for token in ids]
            if slots != [position % layout.SLOTS for position in range(_TRIAL_TOKENS)]:
                raise RuntimeError(f"the ids {ids} are not whole frames")

    def _outputs(self, name: str, request: TokenRequest, min_tokens: int = 0) -> AsyncGenerator[RequestOutput, None]:
        sampling = request.sampling
        parameters = SamplingParams(
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            repetition_penalty=sampling.repetition_penalty,
            # To vLLM -1 means no seed, and a seed beyond 63 bits would crash its core.
            seed=None if sampling.seed is None else sampling.seed % (1 << 63),
            max_tokens=request.max_tokens,
            min_tokens=min_tokens,
            stop_token_ids=[layout.END_OF_SPEECH],
            ignore_eos=True,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
            extra_args={MASK_SLOTS: self._masked},
        )
        return self._llm.generate(tokens_input(list(request.prompt)), parameters, name)
