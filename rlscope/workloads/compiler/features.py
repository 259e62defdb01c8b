"""AutoPhase's 56 static counts of a module."""

from collections import Counter

from rlscope.workloads.compiler import llvm
from rlscope.workloads.compiler.feature_names import FEATURES
from rlscope.workloads.compiler.llvm import Instruction, Reference, api

_BINARY = set("add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor".split())
_MEMORY = set("getelementptr load store call invoke alloca".split())
# LLVM's class UnaryInstruction.
_UNARY = set(
    "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast addrspacecast "
    "load alloca va_arg extractvalue fneg freeze".split()
)


def count_features(module: llvm.Module) -> tuple[int, ...]:
    counts: Counter[str] = Counter()
    for function in module.functions():
        counts["functions"] += 1
        bodies = {block: llvm.instructions(block) for block in llvm.blocks(function)}
        _count_edges({block: _successors(body[-1][0]) for block, body in bodies.items()}, counts)
        for body in bodies.values():
            _count_block(body, counts)
            for instruction in body:
                _count_instruction(instruction, counts)
    return tuple(counts[name] for name in FEATURES)


def _successors(terminator: Reference) -> list[Reference]:
    return [api.GetSuccessor(terminator, index) for index in range(api.GetNumSuccessors(terminator))]


def _count_edges(successors_of: dict[Reference, list[Reference]], counts: Counter[str]) -> None:
    """As in LLVM, two edges between the same blocks are two predecessors and two successors."""
    predecessors_of = Counter(target for targets in successors_of.values() for target in targets)
    for block, targets in successors_of.items():
        before, after = predecessors_of[block], len(targets)
        counts.update([f"blocks_{before}p", f"blocks_{after}s", f"blocks_{before}p{after}s"])
        counts["blocks_over_2p"] += before > 2
        counts["edges"] += after
        if after > 1:
            counts["critical_edges"] += sum(predecessors_of[target] > 1 for target in targets)


def _count_block(body: list[Instruction], counts: Counter[str]) -> None:
    phis = [operands for _, opcode, operands in body if opcode == "phi"]
    inputs = sum(map(len, phis))
    counts["blocks"] += 1
    counts["instructions"] += len(body)
    counts["phi_inputs"] += inputs
    counts["blocks_over_5_phi_inputs"] += inputs > 5
    counts["blocks_1_to_5_phi_inputs"] += 1 <= inputs <= 5
    counts["blocks_over_3_phis"] += len(phis) > 3
    counts["blocks_1_to_3_phis"] += 1 <= len(phis) <= 3
    counts["blocks_leading_phi" if phis else "blocks_no_phi"] += 1
    counts["blocks_under_15_instructions"] += len(body) < 15
    counts["blocks_15_to_500_instructions"] += 15 <= len(body) <= 500


def _count_instruction(instruction: Instruction, counts: Counter[str]) -> None:
    value, opcode, operands = instruction
    counts[opcode] += 1
    counts["memory_instructions"] += opcode in _MEMORY
    counts["unary_instructions"] += opcode in _UNARY
    if opcode == "br":
        counts["branches"] += 1
        counts["unconditional_branches"] += len(operands) == 1
    elif opcode == "call" and api.GetValueKind(operands[-1]) == llvm.FUNCTION:
        counts["calls_returning_int"] += api.GetTypeKind(api.TypeOf(value)) == llvm.INTEGER_TYPE
    elif opcode in _BINARY:
        counts["binary_on_constant"] += any(map(api.IsConstant, operands))
    for operand in operands:
        if api.GetValueKind(operand) == llvm.CONSTANT_INT:
            its_type = api.TypeOf(operand)
            counts[f"constants_i{api.GetIntTypeWidth(its_type)}"] += 1
            counts["constants_zero"] += api.IsNull(operand)
            # LLVM keeps each constant once, so this works at any width.
            counts["constants_one"] += operand == api.ConstInt(its_type, 1, False)
