"""Make vLLM's `stream_interval` fall on the ends of frames."""

from typing import Any

from vllm.v1.engine.output_processor import RequestState


def hold_back_first_id() -> None:
    """vLLM sends a reply's first id alone, and counts the interval from there: every frame would be one step late."""
    stock = RequestState.make_request_output

    def make_request_output(
        state: Any, new_token_ids: Any, pooling_output: Any, finish_reason: Any, *more: Any, **named: Any
    ) -> Any:
        if finish_reason is None and state.detokenizer.num_output_tokens() < state.stream_interval:
            return None
        return stock(state, new_token_ids, pooling_output, finish_reason, *more, **named)

    setattr(RequestState, stock.__name__, make_request_output)
