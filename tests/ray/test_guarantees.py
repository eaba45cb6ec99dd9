"""The tests of local refreshes, run again on Ray."""

# ruff: noqa: F401
from test_functions import (
    test_a_class_loads_once_in_a_worker_that_stays_warm_and_ends_on_close,
    test_one_call_fills_all_its_outputs,
    test_values_of_every_kind_cross_both_ways,
)
from test_functions_jobs import (
    gate,
    pytestmark,
    test_a_crash_fails_only_its_row,
    test_a_failed_row_is_retried_twice_and_then_waits,
    test_a_hang_fails_only_its_row_and_its_worker_is_ended,
    test_a_job_in_which_everything_fails_stops_early,
    test_a_long_job_shows_progress_and_canceling_keeps_its_work,
    test_a_model_that_does_not_load_fails_the_job_and_marks_no_row,
    test_after_kill_9_the_worker_is_gone_and_only_the_batch_in_flight_is_redone,
    test_writers_and_optimize_carry_on_and_cost_only_the_edited_rows,
)
