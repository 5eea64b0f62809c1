import os
import subprocess
import sys

import pytest
from scipy import stats

from ethobot_core.kernels.rng import draw_normal_pair, draw_uniform, make_rng

HEADER = "import numpy as np\nfrom ethobot_core.kernels.jit import kernel\n"
CALLEE = HEADER + "GAINS = np.array([{gain}])\n@kernel\ndef get_gain(): return GAINS[0]\n"
CALLERS = {
    "function": "from {callee} import get_gain\n@kernel\ndef compute(): return get_gain()\n",
    "attribute": "import {callee}\n@kernel\ndef compute(): return {callee}.get_gain()\n",
    "constant": "from {callee} import GAINS\n@kernel\ndef compute(): return GAINS[0]\n",
    "reference": (
        "from ethobot_core.kernels.reference import KernelReference\n"
        "from {callee} import get_gain\n"
        "@kernel\ndef call_law(law): return law.call()\n"
        "def compute(): return call_law(KernelReference(get_gain))\n"
    ),
}


def run_python(directory, script, cache_directory):
    variables = {"XDG_CACHE_HOME": str(cache_directory), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, cwd=directory, env=os.environ | variables)
    return [int(value) for value in output.split()]


def test_random_streams_are_uniform_normal_and_independent():
    first, second = make_rng(0, 1), make_rng(0, 2)
    samples = [
        (draw_uniform(first), draw_uniform(second), *draw_normal_pair(first)) for _ in range(3000)
    ]
    first_samples, second_samples, *normals = zip(*samples, strict=True)
    assert stats.kstest(first_samples, "uniform").pvalue > 0.01
    assert stats.kstest(normals[0] + normals[1], "norm").pvalue > 0.01
    assert stats.pearsonr(first_samples, second_samples).pvalue > 0.01


@pytest.mark.parametrize("callee", ["sibling", "other_package.callee"])
def test_cache_is_invalidated_by_a_change_in_another_file(tmp_path, callee):
    callee_path = tmp_path / f"{callee.replace('.', '/')}.py"
    callee_path.parent.mkdir(exist_ok=True)
    for name, source in CALLERS.items():
        (tmp_path / f"by_{name}.py").write_text(HEADER + source.format(callee=callee))
    script = "\n".join(f"import by_{name}; print(by_{name}.compute())" for name in CALLERS)
    for gain in (1, 2):
        callee_path.write_text(CALLEE.format(gain=gain))
        assert run_python(tmp_path, script, tmp_path / "cache") == [gain] * len(CALLERS)
    hits = "by_function.compute.stats.cache_hits, by_reference.call_law.stats.cache_hits"
    script += f"\nprint(*map(len, ({hits})))"
    assert run_python(tmp_path, script, tmp_path / "cache")[-2:] == [1, 1]


def test_unwritable_cache_directory_disables_the_cache(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(gain=3))
    (tmp_path / "file").touch()
    script = "import callee; print(callee.get_gain())"
    assert run_python(tmp_path, script, tmp_path / "file" / "cache") == [3]
    assert not list(tmp_path.rglob("*.nb[ci]"))
