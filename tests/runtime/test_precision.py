import pytest

from corrkg_jax.runtime import precision

pytestmark = pytest.mark.jax


@pytest.fixture(autouse=True)
def uncached_dtype_choice(monkeypatch):
    monkeypatch.setattr(precision, "_choose_cpu_dtypes", precision._choose_cpu_dtypes.__wrapped__)


@pytest.mark.parametrize(
    ("flags", "jax_version", "expected_float_dtype", "expected_fastest_dtype"),
    [
        ("asimd", (0, 11, 2), "float32", "float32"),
        ("avx2", (0, 11, 2), "float32", "int8"),
        ("avx2", (0, 10, 2), "float32", "float32"),
        ("avx2 avx_vnni", (0, 10, 2), "float32", "int8"),
        ("avx2 avx512_vnni avx512_bf16", (0, 11, 2), "bfloat16", "int8"),
        ("avx2 avx512_vnni avx512_bf16", (0, 10, 2), "bfloat16", "bfloat16"),
    ],
)
def test_dtypes_follow_cpu_flags(monkeypatch, flags, jax_version, expected_float_dtype, expected_fastest_dtype):
    monkeypatch.setattr(precision, "read_cpu_info", lambda: {"flags": flags})
    monkeypatch.setattr(precision.jax, "__version_info__", jax_version)
    assert precision.choose_float_dtype() == expected_float_dtype
    assert precision.choose_fastest_dtype() == expected_fastest_dtype


def test_cpu_without_flags_is_timed_once(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(precision, "read_cpu_info", dict)
    assert precision._measure_matmul_seconds("int8") > 0
    monkeypatch.setattr(precision, "_measure_matmul_seconds", {"float32": 4, "bfloat16": 3.5, "int8": 1}.get)
    assert precision._choose_cpu_dtypes() == ("float32", "int8")
    monkeypatch.setattr(precision, "_measure_matmul_seconds", lambda _: pytest.fail("the CPU was timed again"))
    assert precision._choose_cpu_dtypes() == ("float32", "int8")
