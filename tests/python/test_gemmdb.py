import pytest

import gemmdispatch as gd


def test_tuning_changes_the_next_call(random):
    a, b = random(19, 23), random(23, 29)
    plan = gd.Plan(a, b)
    assert plan.source != "measured"
    (tuned,) = gd.tune(plan, budget=0.2)
    (answer,) = gd.query(plan, device="cpu")
    assert (answer["source"], answer["config"]) == ("measured", tuned["config"])
    assert gd.Plan(a, b).source == "measured"


def test_rows_make_a_data_frame(random, tmp_path):
    pandas = pytest.importorskip("pandas")
    workload, database = tmp_path / "my shapes.csv", tmp_path / "-gemm.db"
    workload.write_text("M,N,K\n8,8,8\n")
    rows = gd.tune(workload, "16,16,16,1,f32", budget=0.4, dtype="f32", threads=1, database=database)
    frame = pandas.DataFrame(rows)
    assert sorted(frame.problem) == ["16,16,16,1,f32", "8,8,8,1,f32"]
    assert (frame.time_ms > 0).all()
    a = random(8, 8)
    assert gd.Plan(a, a, context=gd.Context(database=database, threads=1)).source == "measured"


def test_a_sweep_gives_a_row_for_each_combination(tmp_path):
    plot = tmp_path / "my plot.svg"
    rows = gd.sweep(size=range(16, 33, 16), dtype=["f32", "f16"], k=8, layout="NT", runs=2, plot=plot)
    problems = {f"{size},{size},8,1,{dtype},NT" for size in (16, 32) for dtype in ("f32", "f16")}
    assert {row["problem"] for row in rows} == problems
    assert all(len(row["samples_ms"]) == 2 for row in rows)
    assert "<svg" in plot.read_text()
    with pytest.raises(ValueError, match="--sizes"):
        gd.sweep(sizes=[16])


def test_failures_carry_gemmdbs_message(tmp_path):
    with pytest.raises(ValueError, match="f33"):
        gd.query("8,8,8,1,f33")
    with pytest.raises(ValueError, match="--help"):
        gd.query("--help")
    with pytest.raises(gd.Error, match=r"absent\.db"):
        gd.query("8,8,8,1,f32", database=tmp_path / "absent.db")
