"""The MPI examples at 1, 2 and 3 ranks, against one process's result and against NumPy's."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from programs import DIGITS, EXAMPLES, attempt, run

# All ranks are on this machine, and talk through its memory and its loopback device alone. The
# rest lets Open MPI run as root, and with more ranks than processors.
LOCAL = {
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "shm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct",
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@pytest.fixture(scope="module")
def programs(tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    return {
        source.stem: tree.build("mpicc", source, folder / source.stem, "-std=c11", "-O1")
        for source in (EXAMPLES / "mpi").glob("*.c")
    }


def check(command, total, expected, tolerance):
    """The ranks' shares make up `total`, and together they print the numbers `expected`."""
    results = []
    for ranks in [1, 2, 3]:
        output = run("mpiexec", "-n", ranks, command, **LOCAL)
        shares = [int(share) for share in re.findall(r"^rank \d+: (\d+)", output, re.M)]
        assert len(shares) == ranks and sum(shares) == total, output
        assert ranks == 1 or total == 1 or max(shares) < total, output
        lines = re.findall(r"^(?:probability|<Z>|query).*?: (.*)", output, re.M)
        results.append(np.array(" ".join(lines).split(), float))
        for reference in [results[0], expected]:
            np.testing.assert_allclose(results[-1], reference, rtol=0, atol=tolerance)


def means(rows):
    """The whole probability and each qubit's <Z>, over the rows' amplitude encodings."""
    probabilities = (rows**2 / (rows**2).sum(axis=1, keepdims=True)).mean(axis=0)
    indices = np.arange(len(probabilities))
    qubits = range(int(indices[-1]).bit_length())
    return [1, *(probabilities @ (1 - 2 * (indices >> qubit & 1)) for qubit in qubits)]


@pytest.mark.parametrize("qubits", [1, 18])
def test_the_shards_make_the_whole_state(programs, qubits):
    indices = np.arange(2**qubits)
    row = np.sqrt(indices + 1) * (indices % 6 - 2)
    check([programs["shard"], qubits], 2**qubits, means(row[None]), 1e-10)


def test_the_ranks_encode_each_row_of_a_text_file_once(programs):
    check([programs["file"], DIGITS], 1797, means(np.loadtxt(DIGITS, delimiter=",")), 1e-10)


def test_two_row_groups_are_divided_between_any_ranks(programs):
    rows = np.random.default_rng(1).normal(size=(100, 3))
    table = pa.table({"a": rows[:, 0], "b": rows[:, 1], "c": rows[:, 2]})
    pq.write_table(table, "rows.parquet", row_group_size=50)
    check([programs["file"], "rows.parquet", "c", "a"], 100, means(rows[:, [2, 0]]), 1e-10)


@pytest.mark.parametrize("keys", [2, 5, 1000])
def test_the_merged_parts_are_attention_over_all_keys(programs, keys):
    def sequence(length, heads, seed):
        return np.sin(np.arange(length * heads * 8) ** 2 % 1009 + seed).reshape(length, heads, 8)

    q, k, v = sequence(4, 2, 0), sequence(keys, 1, 1)[:, 0], sequence(keys, 1, 2)[:, 0]
    is_seen = np.arange(keys) <= np.arange(keys - 4, keys)[:, None, None]
    weights = np.exp(q @ k.T / np.sqrt(8)) * is_seen
    totals = weights.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore"):
        expected = np.concatenate([np.log(totals), weights @ v / np.maximum(totals, 1e-300)], -1)
    check([programs["attention"], keys], keys, expected.ravel(), 1e-5)


def test_the_ranks_of_a_machine_take_its_cards_in_turn(programs, mock_driver):
    output = run("mpiexec", "-n", 3, programs["shard"], 4, LD_LIBRARY_PATH=mock_driver, **LOCAL)
    assert re.findall(r"on Mock sm_90 #(\d)", output) == ["0", "1", "0"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["file", "zero.npy"], "row 7 has zero norm"),
        (["file", "missing.csv"], "missing.csv"),
        (["file"], "usage: file"),
        (["shard", "41"], "usage: shard"),
        (["shard", "--help"], "usage: shard"),
        (["attention", "10x"], "usage: attention"),
    ],
)
def test_a_failure_on_any_rank_ends_them_all_with_one_line(programs, words, message):
    np.save("zero.npy", np.ones((9, 4)) * (np.arange(9) != 7)[:, None])
    outcome = attempt("mpiexec", "-n", 3, programs[words[0]], words[1:], **LOCAL)
    [line] = [line for line in outcome.stderr.splitlines() if line.startswith("error: ")]
    assert outcome.returncode == 1 and message in line
    assert "probability" not in outcome.stdout
