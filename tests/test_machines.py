"""What `Machines.join` asks of JAX, with `jax.distributed.initialize` mocked."""

import os
from unittest import mock

import pytest

from mjjax.core.errors import InputError
from mjjax.core.machines import Machines

TWO_NODES = {
    "SLURM_JOB_ID": "4101",
    "SLURM_STEP_NODELIST": "gpu[03-04,09],cpu1",
    "SLURM_STEP_NUM_TASKS": "2",
    "SLURM_STEP_TASKS_PER_NODE": "1(x2)",
    "SLURM_PROCID": "1",
    "SLURM_NODEID": "1",
    "SLURM_LOCALID": "0",
    "SLURM_GPUS_ON_NODE": "4",
    "CUDA_VISIBLE_DEVICES": "0,1,2,3",
}
FOUR_TASKS = {"SLURM_STEP_TASKS_PER_NODE": "4(x2)", "SLURM_LOCALID": "3"}
TWO_TASKS = {"SLURM_STEP_TASKS_PER_NODE": "1,2", "SLURM_LOCALID": "1"}


def record_initialize_call(machines, environment):
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch("jax.config.update"),
        mock.patch("jax.distributed.initialize", autospec=True) as initialize,
    ):
        machines.join()
    return initialize.call_args


def test_slurm_gives_the_coordinator_and_jax_detects_nothing():
    assert record_initialize_call(Machines(), TWO_NODES) == mock.call(
        *("gpu03:61445", 2, 1),
        local_device_ids=None,
        cluster_detection_method="deactivate",
        coordinator_bind_address="gpu03:61445",
    )


@pytest.mark.parametrize("environment", [{}, TWO_NODES])
def test_an_explicit_coordinator_uses_every_device_and_jax_detects_nothing(environment):
    assert record_initialize_call(Machines("127.0.0.1:9000", 3, 2), environment) == mock.call(
        *("127.0.0.1:9000", 3, 2),
        local_device_ids=None,
        cluster_detection_method="deactivate",
        coordinator_bind_address="127.0.0.1:9000",
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (FOUR_TASKS, [3]),
        (FOUR_TASKS | {"CUDA_VISIBLE_DEVICES": ""}, [3]),
        (TWO_TASKS, [2, 3]),
        (FOUR_TASKS | {"CUDA_VISIBLE_DEVICES": "3"}, None),
        (TWO_TASKS | {"CUDA_VISIBLE_DEVICES": "2,3"}, None),
        (TWO_TASKS | {"SLURM_GPUS_PER_TASK": "4"}, None),
        (FOUR_TASKS | {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
    ],
)
def test_tasks_on_one_node_divide_the_gpus_that_are_not_already_divided(changes, expected):
    call = record_initialize_call(Machines(), TWO_NODES | changes)
    assert call.kwargs["local_device_ids"] == expected


@pytest.mark.parametrize("environment", [{}, TWO_NODES | {"SLURM_STEP_NUM_TASKS": "1"}])
def test_a_single_task_joins_nothing(environment):
    assert record_initialize_call(Machines(), environment) is None


def test_a_missing_slurm_variable_is_named():
    with pytest.raises(InputError, match="SLURM_PROCID is not set"):
        record_initialize_call(Machines(), TWO_NODES | {"SLURM_PROCID": ""})
