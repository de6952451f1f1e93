from dataclasses import replace

import numpy as np
import pytest

from toolwear.datasets.simulator import simulate
from toolwear.errors import InputError
from toolwear.models.member import open_network
from toolwear.models.members.recurrent import runner
from toolwear_training.fitting.folds import outer_tables
from toolwear_training.fitting.members import recurrent, recurrent_published
from toolwear_training.fitting.members.sequences import targets_of
from toolwear_training.fitting.networks import wear
from toolwear_training.fitting.table import input_columns
from toolwear_training.pipeline.loading import load_lives


def answers(member, table):
    run, rows = runner(member), table.select(member.columns)
    return np.concatenate([run(rows[table.tool == tool], None)[0] for tool in np.unique(table.tool)])


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("cell", ["plain", "gru", "lstm"])
def test_the_exported_network_answers_as_the_keras_one(cell, published):
    random = np.random.default_rng(0)
    shape = wear.WearShape(cell, inputs=8, hidden=5, outputs=2, published=published)
    model = wear.build(shape)
    model.set_weights([random.normal(0, 0.5, weight.shape) for weight in model.weights])
    rows = random.normal(size=(9, 3)).astype(np.float32)
    network = open_network(wear.export(shape, model.get_weights(), 3))
    memory = np.zeros(network.get_inputs()[1].shape, np.float32)
    for row, expected in zip(rows, model(np.pad(rows, ((0, 0), (0, 5)))[None])[0].numpy(), strict=True):
        answer, memory = network.run(None, {"row": row[None, None], "memory": memory})
        assert answer[0, 0] == pytest.approx(expected, abs=1e-5)


def test_it_corrects_the_life_curve_also_past_the_most_worn_tool_of_training(make_table):
    member = recurrent.fit(make_table())
    other = make_table(1, fastest=2.2)
    prior_error_um = abs(other.select(["prior"])[:, 0] ** 2 - other.wear_um).mean()
    answered = answers(member, other)
    assert abs(answered[:, 0] - other.wear_um).mean() < prior_error_um / 2
    assert answered[:, 0].max() > 1.2 * make_table().wear_um.max()
    assert (answered[:, 1] > answered[:, 0]).mean() > 0.9


def test_a_fold_comes_out_the_same_whatever_was_trained_before_it(make_table):
    alone, _, after_another = (recurrent.fit(make_table(seed)) for seed in (0, 1, 0))
    assert alone.blobs == after_another.blobs


def test_one_pass_at_a_time_gives_the_bits_of_a_batch(make_table):
    member = recurrent.fit(make_table())
    run, rows, memory = runner(member), make_table().select(member.columns)[:10], None
    for row, expected in zip(rows, run(rows, None)[0], strict=True):
        answer, memory = run(row[None], memory)
        assert (answer[0] == expected).all()


def test_the_published_network_learns_wear_from_the_measured_passes_alone(make_table):
    table, other = make_table(), make_table(1)
    sparse = replace(table, wear_um=np.where(table.number % 3, np.nan, table.wear_um), filled_um=table.wear_um * 0)
    member = recurrent_published.fit(sparse, cycles=3000)
    assert abs(answers(member, other)[:, 0] - other.wear_um).mean() < 0.05 * other.wear_um.max()


def test_the_published_descent_takes_the_steps_of_the_textbook_formula():
    random = np.random.default_rng(0)
    like, descend = wear.trainer(wear.WearShape("plain", 24, 8, 1, published=True))
    start = [random.uniform(0, 0.3, weight.shape).astype(np.float32) for weight in like]
    rows, targets = random.random((3, 24)) / 10, random.random(3)

    def cost(u, w, v):
        state, total = np.zeros(8), 0
        for row, target in zip(rows, targets, strict=True):
            state = np.tanh(row @ u + state @ w)
            total += (state @ v[:, 0] - target) ** 2 / 3 / 2
        return total

    batches = [rows[None, None], targets.reshape(1, 1, 3, 1), np.full((1, 1, 3, 1), 1 / 3)]
    after = descend(start, [[batch.astype(np.float32) for batch in batches]], 0.2)
    for index in range(3):
        nudged = [weight.astype(float) for weight in start]
        nudged[index][0, 0] += 1e-6
        slope = (cost(*nudged) - cost(*start)) / 1e-6
        assert after[index][0, 0] == pytest.approx(start[index][0, 0] - 0.2 * slope, abs=1e-6)


def test_the_curriculum_goes_from_short_beginnings_to_whole_lives(make_table):
    table = make_table()
    numbers, targets = table.number[:, None].astype(float), table.wear_um[:, None]
    runs = list(recurrent_published.curriculum(table, numbers, targets, 500, 1024, np.random.default_rng(0)))
    inputs, _, shares = (np.concatenate(part) for part in zip(*runs, strict=True))
    lengths = (shares > 0).sum(axis=(1, 2, 3))
    assert (inputs[:, 0, 0, 0] == 1).all()
    assert lengths[:10].max() == 1
    assert set(lengths[250:]) == set(np.bincount(table.tool))


def test_the_step_ahead_never_reaches_across_a_gap_or_into_another_tool(make_table):
    table = replace(make_table(), tool=np.array([0, 0, 0, 1]), number=np.array([1, 2, 4, 5]))
    ahead_um = targets_of(table, np.array([10.0, 20, 40, 50]), ahead=True)[:, 1]
    np.testing.assert_array_equal(ahead_um, [20, np.nan, np.nan, np.nan])


def test_a_rate_that_diverges_says_so(make_table):
    with pytest.raises(InputError, match="diverges at a rate of 50"):
        recurrent_published.fit(make_table(), cycles=250, rate=50)


def test_the_papers_sensors_give_its_fourteen_features(tmp_path):
    process, lives = load_lives([simulate("demo-turning", tmp_path / "turning", tools=3)], [])
    quantities = ["mean", "std", "kurtosis", "skewness", "2200_2400_hz", "4400_4600_hz"]
    expected = {f"{channel}/{quantity}" for channel in ("sound", "vibration") for quantity in quantities}
    columns = input_columns(outer_tables(process, lives, 3)[0].train, "fourteen", settings=False)
    assert {column.partition("/")[2] for column in columns} == {*expected, "feed_force/mean", "tangential_force/mean"}
