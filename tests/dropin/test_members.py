"""A member that a release of onnxruntime adds fails here, until someone has looked at it."""

import inspect

import onnxruntime
import pytest
from small_models import add

import ortcy

# Each reaches the runtime inside the object itself, which is copied whole. Ask of a new one: could
# the rewrite or a direct call bypass it, and would a pickle lose it?
REVIEWED = {
    "SessionOptions": """
        add_external_initializers add_external_initializers_from_files_in_memory
        add_free_dimension_override_by_denotation add_free_dimension_override_by_name
        add_initializer add_provider add_provider_for_devices add_session_config_entry
        clear_ep_context_data_read_func enable_cpu_mem_arena enable_mem_pattern enable_mem_reuse
        enable_profiling execution_mode execution_order get_session_config_entry
        graph_optimization_level has_providers inter_op_num_threads intra_op_num_threads
        log_severity_level log_verbosity_level logid optimized_model_filepath profile_file_prefix
        register_custom_ops_library set_ep_context_data_read_func set_load_cancellation_flag
        set_provider_selection_policy set_provider_selection_policy_delegate
        use_deterministic_compute use_per_session_threads
    """,
    "RunOptions": """
        add_active_adapter add_run_config_entry get_run_config_entry log_severity_level
        log_verbosity_level logid only_execute_path_to_fetches terminate
    """,
}


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


@pytest.mark.parametrize("name", REVIEWED)
def test_every_option_has_been_reviewed(name):
    assert not public(getattr(onnxruntime, name)) - set(REVIEWED[name].split())


@pytest.mark.parametrize("name", ["InferenceSession", "OrtValue", "IOBinding"])
def test_every_method_exists_and_takes_the_same_keywords(name):
    session = ortcy.OrtSession(add())
    ours = {"InferenceSession": session, "IOBinding": session.io_binding()}.get(
        name, ortcy.OrtValue
    )
    theirs = getattr(onnxruntime, name)
    assert not public(theirs) - public(ours)
    for method in public(theirs):
        parameters = inspect.signature(getattr(theirs, method)).parameters.values()
        keywords = {p.name for p in parameters if p.kind != p.POSITIONAL_ONLY} - {"self"}
        optional = {p.name for p in parameters if p.default is not p.empty}
        wanted = optional if name == "OrtValue" else keywords  # the rest is positional since 1.21
        assert wanted <= inspect.signature(getattr(ours, method)).parameters.keys(), method


def test_what_users_receive_is_exported():
    session = ortcy.OrtSession(add())
    assert type(session.get_inputs()[0]) is ortcy.NodeArg
    assert type(session.get_modelmeta()) is ortcy.ModelMetadata
    assert type(session.explain()) is ortcy.Explanation
