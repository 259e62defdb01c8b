"""What a release promises to keep. A name may be added here, and never removed."""

import importlib

import pytest

PUBLIC = {
    "rlscope": "load operation",
    "rlscope.errors": "RLScopeAPIError RLScopeError",
    "rlscope.workloads.text": "TextObservation register_translators",
    "rlscope.api": (
        "CATEGORY_ATARI CATEGORY_CUDA_API_CPU CATEGORY_PYTHON CATEGORY_SIMULATOR_CPP CATEGORY_TF_API "
        "RLScopeAPIError add_rlscope_arguments click_add_arguments fix_gflags_rlscope_args "
        "handle_click_rlscope_args handle_gflags_rlscope_args handle_rlscope_args logger operation prof "
        "register_wrap_module rlscope_argv_and_env unwrap_entire_module unwrap_module wrap_entire_module "
        "wrap_module "
    ),
}


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names_are_the_promised_ones(module):
    assert sorted(importlib.import_module(module).__all__) == sorted(PUBLIC[module].split())
