"""Features and cycles of IR that is small enough to count by hand."""

import subprocess

import pytest

from rlscope.workloads.compiler.feature_names import FEATURES

IR = """
@g = global [4 x i32] zeroinitializer
define i32 @twice(i32 %x) {
  %y = shl i32 %x, 1
  ret i32 %y
}
define i32 @main() {
entry:
  %slot = alloca i32
  store i32 0, i32* %slot
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  %wide = zext i32 %i to i64
  %cell = getelementptr [4 x i32], [4 x i32]* @g, i64 0, i64 %wide
  %value = load i32, i32* %cell
  %odd = and i32 %i, 1
  %is_odd = icmp ne i32 %odd, 0
  br i1 %is_odd, label %work, label %latch
work:
  %doubled = call i32 @twice(i32 %value)
  %product = mul i32 %doubled, %i
  br label %latch
latch:
  %kept = phi i32 [%value, %loop], [%product, %work]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, 4
  br i1 %more, label %loop, label %done
done:
  ret i32 %kept
}
"""
# By AutoPhase's index. The blocks: twice 0p0s, entry 0p1s, loop 2p2s, work 1p1s, latch 2p2s, done 1p0s.
# loop→latch and latch→loop are critical. The i32 constants are the alloca's 1, and 1 0 0 1 0 1 4.
COUNTED = {
    1: 2,
    2: 2,
    3: 1,
    5: 2,
    6: 2,
    8: 2,
    9: 2,
    11: 2,
    13: 4,
    14: 2,
    15: 4,
    16: 1,
    17: 2,
    18: 6,
    19: 8,
    20: 1,
    21: 4,
    22: 4,
    23: 2,
    24: 3,
    26: 1,
    27: 1,
    28: 1,
    30: 6,
    32: 4,
    33: 1,
    34: 1,
    35: 2,
    37: 1,
    38: 1,
    40: 2,
    41: 2,
    44: 1,
    45: 1,
    49: 1,
    50: 6,
    51: 20,
    52: 5,
    53: 2,
    54: 4,
    55: 3,
}
# What IR has none of: a block of 21 instructions, then one with 3 predecessors, 4 phis and 12 inputs.
OTHER_IR = """
define i32 @main() {
entry:
  br i1 true, label %long, label %fork
fork:
  br i1 false, label %left, label %join
left:
  br label %join
long:
  %a = ashr i32 9, 2
  %b = lshr i32 %a, %a
  %c = or i32 %a, %b
  %d = sub i32 %c, %b
  %e = xor i32 %d, %c
  %f = trunc i32 %e to i1
  %g = sext i1 %f to i32
  %h = select i1 %f, i32 %g, i32 %e
  %i = bitcast i32 %h to float
  UDIVS
  br label %join
join:
  PHIS
  ret i32 %p0
}
""".replace("UDIVS", "\n".join(f"%u{n} = udiv i32 %a, %a" for n in range(11))).replace(
    "PHIS", "\n".join(f"%p{n} = phi i32 [%h, %long], [undef, %left], [undef, %fork]" for n in range(4))
)
OTHER_COUNTED = {
    0: 1,
    2: 3,
    3: 2,
    4: 1,
    5: 2,
    9: 2,
    10: 1,
    12: 1,
    13: 4,
    14: 1,
    15: 4,
    17: 1,
    18: 6,
    19: 2,
    21: 1,
    22: 1,
    23: 2,
    24: 1,
    25: 1,
    29: 1,
    30: 4,
    31: 1,
    32: 4,
    36: 1,
    39: 1,
    40: 4,
    41: 1,
    42: 1,
    43: 1,
    46: 1,
    47: 1,
    48: 1,
    50: 5,
    51: 29,
    53: 1,
    54: 12,
    55: 3,
}


def load(evaluator, text):
    bitcode = subprocess.check_output(["llvm-as-14"], input=text.encode())
    evaluator.worker.ask("optimise", bitcode, "no-op-module")
    return evaluator.worker


@pytest.mark.parametrize(
    ("text", "counted"), [(IR, COUNTED), (OTHER_IR, OTHER_COUNTED)], ids=["loop", "rest"]
)
def test_the_features_are_those_counted_by_hand(evaluator, text, counted):
    assert len(FEATURES) == 56
    found = load(evaluator, text).ask("features")
    assert {index: count for index, count in enumerate(found) if count} == counted


def test_the_cycles_are_those_scheduled_by_hand(evaluator):
    worker = load(evaluator, IR)
    worker.ask("compile")
    # entry 1. loop 3: the address, then a load of 2. work 3: a call, then a product of 2. twice 1.
    # latch 1: an addition and a comparison chain. done 1.
    assert worker.ask("run")[0] == 1 + 4 * 3 + 2 * (3 + 1) + 4 * 1 + 1


@pytest.mark.parametrize(("loads", "cycles"), [(2, 2), (3, 3), (5, 4)])
def test_two_loads_start_in_a_cycle(evaluator, loads, cycles):
    body = "\n".join(f"%v{n} = load i32, i32* @g" for n in range(loads))
    worker = load(evaluator, f"@g = global i32 0\ndefine i32 @main() {{\n{body}\nret i32 0\n}}")
    worker.ask("compile")
    assert worker.ask("run")[0] == cycles
