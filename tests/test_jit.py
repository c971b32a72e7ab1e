import numba
import pytest

from sureline.jit import jit


def double(x):
    return 2 * x


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, damaged):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    jit()(double)(1)
    (file,) = tmp_path.rglob(damaged)
    file.write_bytes(file.read_bytes()[:30])
    assert jit()(double)(2) == 4
    again = jit()(double)
    assert (again(3), len(again.stats.cache_hits)) == (6, 1)
