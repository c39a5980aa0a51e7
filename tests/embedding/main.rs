//! The library inside a host process: what it asks of a GPU driver, and what it leaves alone.
//!
//! `mock/` is either vendor's driver with two devices, `host/` what the test programs share, and
//! `scenarios/` the tests themselves, in C. Each scenario runs in a process of its own and must print nothing.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod programs;

use std::fs;
use std::path::Path;

use programs::{DRIVERLESS, HAS_CUDA, HAS_HIP, HIP_MOCK, LOADING, MOCK, ON_HIP_MOCK, ON_MOCK};
use support::{CUDA_NAMES, HIP_NAMES, scenario};

fn without_driver(name: &str) {
    scenario::check(&DRIVERLESS, support::no_driver(), name);
}

/// Runs a test that needs CUDA kernels, or checks that a build without them says so.
fn with_cuda(test: impl FnOnce()) {
    if *HAS_CUDA { test() } else { without_driver("cuda_is_not_built_in") }
}

fn with_hip(test: impl FnOnce()) {
    if *HAS_HIP { test() } else { without_driver("hip_is_not_built_in") }
}

fn on_mock(name: &str) {
    with_cuda(|| scenario::check(&ON_MOCK, &MOCK, name));
}

fn on_hip_mock(name: &str) {
    with_hip(|| scenario::check(&ON_HIP_MOCK, &HIP_MOCK, name));
}

fn on_both_mocks(name: &str) {
    on_mock(name);
    on_hip_mock(name);
}

fn as_plugin(name: &str) {
    scenario::check(&LOADING, if *HAS_CUDA { &MOCK } else { support::no_driver() }, name);
}

#[test]
fn no_driver_is_a_status_and_the_cpu_still_works() {
    with_cuda(|| without_driver("no_driver_is_found"));
}

#[test]
fn a_library_with_both_back_ends_runs_with_neither_driver() {
    with_hip(|| without_driver("neither_driver_is_found"));
}

fn check_without_symbol(symbol: &str, names: &[&str], scenario: &str) {
    let script = format!("{{ global: *; local: {symbol}; }};");
    let script = support::write(&format!("{symbol}.map"), script);
    let hide = format!("-Wl,--version-script={}", script.display());
    scenario::check(&DRIVERLESS, &programs::build_mock(symbol, names, &[hide]), scenario);
}

#[test]
fn a_driver_that_lacks_a_symbol_is_a_status_and_the_cpu_still_works() {
    with_cuda(|| {
        check_without_symbol("cuLibraryLoadData", &CUDA_NAMES, "the_driver_lacks_a_symbol")
    });
    with_hip(|| {
        check_without_symbol("hipMallocAsync", &HIP_NAMES, "the_hip_driver_lacks_a_symbol")
    });
}

#[test]
fn rocm_6_is_found_alone_and_is_preferred_where_the_host_has_loaded_it() {
    with_hip(|| {
        let folder = programs::build_mock("rocm_6", &HIP_NAMES[1..], &[]);
        let newer = support::write(&format!("rocm_6/{}", HIP_NAMES[0]), "");
        scenario::check(&DRIVERLESS, &folder, "a_hip_context_opens");
        fs::copy(HIP_MOCK.join(HIP_NAMES[0]), newer).unwrap();
        scenario::check(&DRIVERLESS, &folder, "the_host_has_its_own_hip_driver");
    });
}

#[test]
fn a_forked_child_can_use_a_cpu_context_whose_threads_had_started() {
    without_driver("a_child_is_forked");
}

/// Runs an example, which must take the GPU. Its results mean nothing, since no kernel runs.
fn check_example(file: &str, driver: &Path) {
    let mut command = support::program(&support::build(file), Some(driver));
    let output = support::run(command.arg(support::source("examples_c/data/digits.csv"))).success();
    assert!(!output.contains("using the CPU"), "{output}");
}

#[test]
fn the_examples_take_the_gpu_and_neither_misuse_the_driver_nor_leak() {
    for file in ["decode.c", "demo.c", "graph.c", "merge.cpp", "stream.c"] {
        with_cuda(|| check_example(&format!("examples_c/{file}"), &MOCK));
    }
}

#[test]
fn the_serving_example_meets_full_lanes_and_finishes_every_request() {
    with_cuda(|| {
        let mut command = support::program(&support::build("examples_c/serve.c"), Some(&MOCK));
        let files = ["digits.csv", "mlp.f32"].map(|file| format!("examples_c/data/{file}"));
        let output = support::run(command.args(files.map(|file| support::source(&file)))).success();
        assert!(output.contains("requests: 360 finished, 344 put off"), "{output}");
    });
}

#[test]
fn the_tuning_example_reopens_its_choice_on_the_gpu() {
    with_cuda(|| {
        let mut command = support::program(&support::build("examples_c/tune.c"), Some(&MOCK));
        let output = support::run(command.arg(support::scratch().join("mock.choice"))).success();
        assert!(output.contains("reopened: attention-"), "{output}");
    });
}

#[test]
fn a_driver_is_found_by_its_soname_alone() {
    with_cuda(|| {
        let unloadable = support::write("soname_only/libcuda.so", "");
        fs::copy(MOCK.join("libcuda.so.1"), unloadable.with_file_name("libcuda.so.1")).unwrap();
        check_example("examples_c/first.c", unloadable.parent().unwrap());
    });
}

scenarios!(
    loading,
    "tests/embedding/scenarios",
    as_plugin,
    [
        loading_starts_no_thread_and_only_asking_for_cuda_loads_the_driver,
        opening_and_closing_it_repeatedly_leaves_no_thread_or_file,
    ]
);

scenarios!(
    guest,
    "tests/embedding/scenarios",
    without_driver,
    [
        a_small_call_or_a_count_of_one_starts_no_thread,
        a_stack_of_128_kibibytes_is_enough,
        the_host_can_still_set_a_small_signal_stack,
        ten_times_the_rows_and_keys_need_no_more_scratch,
    ]
);

scenarios!(
    availability,
    "tests/embedding/scenarios",
    on_mock,
    [
        a_driver_older_than_the_toolkit_is_refused,
        a_driver_without_devices_is_unavailable,
        an_ordinal_past_the_last_device_is_unavailable,
        too_old_a_card_is_refused_and_the_other_card_works,
        a_code_that_no_header_lists_is_reported_by_number,
        a_full_card_is_out_of_memory,
    ]
);

scenarios!(
    hip,
    "tests/embedding/scenarios",
    on_hip_mock,
    [
        only_rocm_6_and_7_are_taken,
        a_missing_device_is_unavailable,
        a_card_whose_target_is_not_built_names_the_setting_and_the_other_card_works,
        each_card_gets_the_code_objects_of_its_own_target,
        a_device_is_described_and_its_memory_is_tagged_rocm,
        the_hosts_device_stays_current_and_each_call_binds_the_contexts_own,
        what_hip_lacks_is_refused,
        memory_that_is_labelled_as_cudas_is_refused,
        host_memory_is_refused_and_leaves_no_error_however_the_driver_answers,
        a_full_card_is_out_of_memory_and_leaves_no_error,
        a_launch_of_2_to_the_32_threads_is_refused_or_divided,
    ]
);

scenarios!(
    contexts,
    "tests/embedding/scenarios",
    on_mock,
    [
        a_thread_without_a_context_is_left_without_one,
        a_foreign_context_and_any_capture_mode_stay_current,
        a_borrowed_context_gets_the_work_and_is_never_released,
        a_borrowed_context_must_be_on_the_named_device,
        the_primary_context_is_shared_with_the_host,
        a_run_pushes_its_context_once_unless_it_is_on_top_already,
        handles_are_destroyed_in_any_order_and_the_last_releases_the_device,
        threads_use_both_devices_at_once,
    ]
);

scenarios!(
    runs,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        a_run_launches_on_the_callers_stream_with_no_allocation_wait_or_copy,
        one_call_forms_give_their_scratch_back_with_or_without_memory_pools,
        memory_of_the_other_device_is_refused_however_it_is_labelled,
        ordinary_host_memory_is_refused_however_it_is_labelled,
        pinned_and_managed_memory_are_taken_on_either_device,
        pinned_memory_that_kernels_see_at_another_address_is_refused,
        a_report_in_device_memory_is_never_read_by_the_host,
        a_stream_of_another_device_or_context_is_refused,
    ]
);

scenarios!(
    cards,
    "tests/embedding/scenarios",
    on_mock,
    [
        a_card_before_hopper_never_gets_clusters_or_overlap,
        a_newer_card_that_runs_older_ptx_never_gets_them,
        hopper_gets_them_unless_the_context_names_a_lower_tier,
        a_fixed_shape_that_no_launch_holds_is_refused_when_the_plan_is_made,
        unlike_cards_in_one_process_keep_their_own_limits,
    ]
);

scenarios!(
    captures,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        every_call_can_be_made_during_another_threads_capture,
        a_collector_thread_can_destroy_everything_during_a_capture,
        plans_can_be_made_run_and_destroyed_within_the_hosts_capture,
        calls_that_wait_are_refused_under_the_hosts_capture_and_leave_it_whole,
        calls_that_wait_are_refused_under_the_librarys_capture_and_leave_it_whole,
        a_capture_cannot_begin_twice_end_twice_or_take_the_default_stream,
    ]
);

scenarios!(
    tuning,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        a_timing_holds_one_runs_launches_and_follows_a_fill_larger_than_l2,
        timing_is_refused_under_capture_or_on_a_foreign_stream_and_storing_is_not,
        a_stored_choice_opens_on_a_like_card_and_on_no_other_kind,
    ]
);

scenarios!(
    lanes,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        only_a_wait_blocks_and_no_call_allocates_on_the_device_or_the_heap,
        on_cuda_a_request_of_any_size_is_one_launch_of_a_graph_whose_kernels_overlap,
        full_lanes_say_so_and_lose_no_accepted_request,
        a_request_takes_the_least_loaded_lane_which_is_a_non_blocking_stream_of_the_context,
        events_join_a_request_to_its_producer_and_its_consumer,
        a_latency_holds_its_own_requests_launches,
        threads_that_are_slow_to_wake_hold_up_no_call_and_wait_for_no_later_request,
        a_lane_whose_spare_events_are_all_waited_on_is_full_until_a_waiter_wakes,
        a_submit_that_fails_at_any_call_takes_no_place_and_leaves_no_work_behind,
        streams_and_memory_that_a_request_cannot_use_are_refused_and_take_no_place,
        lanes_outlive_their_chain_and_context_and_finish_their_requests_as_they_end,
    ]
);

scenarios!(
    loader,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        batches_reach_a_slow_consumer_in_order_whatever_the_readers_and_the_depth,
        a_batch_of_many_pieces_is_encoded_after_the_last_of_them,
        the_host_waits_for_no_encoding_and_the_loaders_streams_are_its_own_and_non_blocking,
        the_callers_buffer_is_written_between_its_streams_earlier_and_later_work,
        a_buffer_is_reused_after_every_stream_that_shared_it_or_that_its_release_named,
        dense_pinned_rows_are_copied_from_where_they_lie_however_they_are_labelled,
        streams_and_memory_that_a_loader_cannot_use_are_refused_and_take_no_batch,
        a_pass_and_the_end_of_a_batch_leave_a_capture_whole,
    ]
);

scenarios!(
    loader_lifetimes,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        a_second_loader_allocates_nothing_and_the_context_frees_what_it_keeps,
        ten_times_the_rows_take_the_same_peak_memory,
        the_context_keeps_at_most_a_gibibyte_and_128_buffers,
        a_full_card_takes_back_idle_buffers_and_a_batch_that_does_not_fit_can_be_asked_for_again,
        a_loader_that_is_destroyed_or_cancelled_at_any_batch_leaks_nothing,
        a_batch_outlives_its_loader_and_context_and_its_deleter_runs_on_any_thread,
        a_failure_at_any_call_of_a_pass_is_a_status_that_loses_no_batch_and_leaks_nothing,
    ]
);

scenarios!(
    failures,
    "tests/embedding/scenarios",
    on_both_mocks,
    [
        a_failure_at_any_call_is_a_status_that_leaks_nothing_and_the_next_call_works,
        the_same_holds_on_a_card_without_memory_pools,
    ]
);

scenarios!(
    misuse,
    "tests/embedding/scenarios",
    on_mock,
    [
        the_mock_notices_the_wrong_context_or_stream,
        the_mock_notices_what_would_spoil_a_capture,
        the_mock_notices_an_invalid_launch_or_image,
        the_mock_notices_a_leak_or_a_second_release,
        the_mock_notices_memory_that_is_used_in_no_set_order,
    ]
);
