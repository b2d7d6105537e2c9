from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import bayesval as bv
from bayesval.layout import build_tree, meta_of, phi_dataset, phi_of
from bayesval.results.files import file_names, read_tree, write_tree


@pytest.fixture
def saved(tmp_path):
    return bv.from_counts(3, 50).save(tmp_path / "new folder" / "risk.nc")


def test_any_names_and_any_seed_come_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    names = "a/b", "a∕b", "draw", "draw_", "weight", "μ <$>"
    phi = {name: rng.normal(size=3) for name in names} | {"grid": rng.random((3, 2, 2)) < 0.5}
    variables = {"grid": SimpleNamespace(dims=("chain", "chain"), coords={"chain": ["x", (1, 2)]})}
    group = phi_dataset(phi, variables, reserved=["weight"]).assign(weight=("draw", np.ones(3)))
    tree = build_tree("risk", {"rollouts": group}, calls=3, meta={"seed": 2**100, "flag": None})

    loaded = read_tree(write_tree(tree, tmp_path / "odd.nc"))

    assert loaded.identical(tree)
    assert meta_of(loaded) == {"seed": 2**100, "flag": None}
    np.testing.assert_equal(phi_of(loaded["rollouts"]), phi)


def test_a_loaded_result_can_be_saved_over_its_own_file(saved):
    assert bv.load(bv.load(saved).save(saved)).interval() == bv.from_counts(3, 50).interval()


def test_a_failed_write_leaves_the_old_file(saved):
    unwritable = build_tree("risk", {"bad": xr.Dataset(attrs={"no": {}})}, calls=1)
    with pytest.raises(TypeError):
        write_tree(unwritable, saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert bv.load(saved).counts == (3, 50)


def test_a_path_that_cannot_be_written_is_named(saved):
    with pytest.raises(bv.FileError, match="Cannot write"):
        bv.from_counts(3, 50).save(saved / "inside.nc")


@pytest.mark.parametrize("keep", [0, 0.01, 0.5, 0.99])
def test_a_file_cut_short_is_refused(saved, keep):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(keep * len(content))])
    with pytest.raises(bv.FileError, match=r"risk\.nc is damaged"):
        bv.load(saved)


def test_one_flipped_bit_in_the_draws_is_refused(saved):
    content = bytearray(saved.read_bytes())
    content[content.index(bv.load(saved).draws[7].tobytes())] ^= 1
    saved.write_bytes(content)
    with pytest.raises(bv.FileError, match="checksum"):
        bv.load(saved)


def test_other_files_are_told_apart(tmp_path):
    with pytest.raises(bv.FileError, match="no result file"):
        bv.load(tmp_path / "absent.nc")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(bv.FileError, match=r"not one that a result's \.save"):
        bv.load(tmp_path / "other.nc")
    future = bv.from_counts(3, 50).data.copy()
    future.attrs["format_version"] = 99
    with pytest.raises(bv.FileError, match="format version 99"):
        bv.load(write_tree(future, tmp_path / "future.nc"))


def test_file_names_are_safe_and_distinct():
    names = file_names("risk", ["A", "a", "a 2", "../a", "安全", "速い", "x" * 500])
    assert len(set(names.values())) == 7
    assert all(len(name) < 100 and "/" not in name and "." not in name for name in names.values())
