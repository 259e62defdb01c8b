"""What PyTorch's native calls reveal about a plain training loop."""

from rlscope.tracer.codes import Cue

_NAMES = {
    Cue.INPUT: "as_tensor asarray from_numpy tensor __new__",
    # nn.Module.__call__ asks for the tracing state before every forward pass.
    Cue.MODULE: "_get_tracing_state",
    Cue.FORWARD: "linear bilinear addmm mm bmm matmul __matmul__ einsum embedding conv1d conv2d conv3d "
    "lstm lstm_cell gru gru_cell rnn_tanh rnn_relu scaled_dot_product_attention",
    Cue.IN_PLACE: "__iadd__ __isub__ __imul__ __idiv__",
    Cue.NEUTRAL: "is_grad_enabled _set_grad_enabled set_grad_enabled is_inference_mode_enabled",
    Cue.BACKWARD: "run_backward",
    # Each operator in torch.ops is made on first use.
    Cue.RETURNS_CALLABLES: "_jit_get_operation _get_operation_overload",
}
_CUES = {name: cue for cue, names in _NAMES.items() for name in names.split()}


def cue_of(qualified_name: str) -> Cue:
    name = qualified_name.rpartition(".")[2]
    is_in_place = name.endswith("_") and not name.endswith("__")
    return _CUES.get(name, Cue.IN_PLACE if is_in_place else Cue.NONE)
