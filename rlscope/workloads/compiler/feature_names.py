"""The order of AutoPhase's 56 features. `blocks_2p1s` counts blocks with 2 predecessors and 1 successor."""

FEATURES = (
    "blocks_over_5_phi_inputs blocks_1_to_5_phi_inputs blocks_1p blocks_1p1s blocks_1p2s blocks_1s blocks_2p "
    "blocks_2p1s blocks_2p2s blocks_2s blocks_over_2p blocks_1_to_3_phis blocks_over_3_phis blocks_no_phi "
    "blocks_leading_phi branches calls_returning_int critical_edges edges constants_i32 constants_i64 "
    "constants_zero constants_one unconditional_branches binary_on_constant ashr add alloca and "
    "blocks_15_to_500_instructions blocks_under_15_instructions bitcast br call getelementptr icmp lshr load "
    "mul or phi ret sext select shl store sub trunc xor zext blocks instructions memory_instructions "
    "functions phi_inputs unary_instructions"
).split()
SHRUNK_FEATURES = (
    *(5, 7, 8, 9, 11, 13, 15, 17, 18, 19, 20, 21, 22, 24, 26, 28),
    *(30, 31, 32, 33, 34, 36, 37, 38, 40, 42, 46, 49, 52, 55),
)
