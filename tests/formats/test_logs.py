import csv
import gzip
import itertools
import json
import random

import numpy as np
import polars as pl
import pytest
from attrs import evolve

import pacframe
from format_helpers import AWKWARD, listed
from pacframe import Ending, Episodes, InputError, read_log, write_log
from pacframe.labels import freeze

HEADER = "episode,observation,action,reward"
CLEAN = f"{HEADER}\n1,a,left,0.5\n1,b,right,-1\n2,a,right,1250\n"
EXPECTED = [
    ("a", [("left", "b", 0.5), ("right", ..., -1.0)], Ending.UNSTATED),
    ("a", [("right", ..., 1250.0)], Ending.UNSTATED),
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **columns):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return listed(read_log(path, columns))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n1,", "\nx^,").replace("reward", 'reward,"my\nnote"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", ").replace("left", '"left"'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("observation", "State").replace("reward", " REWARD "),
        CLEAN.replace("-1", "−1").replace("1250", '"1,250.00"'),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1250", "1.250"),
        'Reward by episode action and state\n"Exported, today",,,\n\n'
        + CLEAN.replace("\n2", "\n\n,,,\n \n2")
        + "\n",
        f"{HEADER}\n1,a,left,0.5\n2,a,right,1250\n1,b,right,-1\n",
        f'note,{HEADER},state\n5" nail,1,a,left,0.5,x\n"two\nlines",1,b,right,-1,y\n,2,a,right,1250,z\n',
    ],
)
def test_a_file_as_people_save_it(read, text):
    assert read(text) == EXPECTED


def test_a_file_of_many_blocks(read, monkeypatch):
    monkeypatch.setattr("pacframe_formats.logs.text_file._BLOCK_BYTES", 5)
    text = f'{HEADER},note\n7,a,left,0.5,"two\nlines"\n07,a,right,1250,\n 7,b,right,-1,\n'
    assert read(text) == EXPECTED
    with pytest.raises(InputError, match="line 6, column 6"):
        read(text + "8,a,left,0,,5\n")


def test_a_log_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr("pacframe_formats.logs.text_file.MAX_HISTORY_STEPS", 2)
    with pytest.raises(pacframe.LimitError, match="3 lines"):
        read(CLEAN)


def test_labels_that_look_alike(read, caplog):
    found = read(f"{HEADER}\n1,caf\u00e9,left,0\n2,cafe\u0301,Left,0\n")
    assert [(first, steps[0][0]) for first, steps, _ in found] == [("café", "left"), ("café", "Left")]
    assert "'left' and 'Left' look alike" in caplog.text
    assert read(f"{HEADER}\n1,1,x,0\n2,2,x,0\n3,NA,x,0\n")[0][0] == "1"
    assert "because of 'NA'" in caplog.text


@pytest.mark.quick
def test_a_compressed_file(read):
    assert read(gzip.compress(CLEAN.encode()), "log [1].csv.gz") == EXPECTED


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("9", "10"),
        ("0.5", "1e1"),
        ("1700000000000000001", "1700000000000000002"),
        ("2024-01-31T09:00:00", "2024-01-31 09:00:00.25"),
        ("2024-03-31T12:00:00+02:00", "2024-03-31T11:00:00Z"),
        ("31.12.2023 23:59", "01.01.2024 00:00"),
        ("1/31/2024 9:00 AM", "1/31/2024 1:00 PM"),
        ("31/01/24", "01/02/24"),
        ("01/02/2024 9:00", "01/02/2024 10:00"),
        ("31-Jan-2024", "1-Feb-2024"),
        ("9:59:59", "10:00:00"),
    ],
)
def test_steps_order_an_episode(read, early, late):
    text = f"{HEADER},step\n1,b,right,-1,{late}\n2,a,right,1250,{late}\n1,a,left,0.5,{early}\n"
    assert read(text) == EXPECTED


def test_other_column_names(read):
    text = CLEAN.replace(HEADER, "Customer,segment,reward,Net Sales")
    assert read(text, episode="customer", state="segment", action="reward", reward="Net Sales") == EXPECTED


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("\n1,a,x,0\n\n1,b,x,oops", "line 4, column 'reward': 'oops' is not a number"),
        ('\n1,"a\nb",x,0\n1,b,x,', "line 4, column 'reward': the reward is missing"),
        ("\n1,a,x,inf", "line 2, column 'reward'.*finite"),
        ("\n1,a,x,nan", "line 2, column 'reward'"),
        ("\n1,a,,1", "line 2, column 'action'"),
        ("\n1,3,x,1\n1,,x,1", "line 3, column 'observation'"),
        ("\n1,a,x,1\n,a,x,1", "line 3, column 'episode'"),
        ("\n1,a,x,0\n1,a,x,0,5", "line 3, column 5: the row has more cells"),
        ('\n1,a,x,"1,250"', "line 2, column 'reward': '1,250' could mean 1250 or 1.25"),
        ('\n1,a,x,0\n1,"a,x,0\n1,a,x,0', "line 3: a quoted cell"),
        (",step\n1,a,x,0,0\n2,a,x,0,0\n1,b,x,0,0", "line 4, column 'step'.*already, on line 2"),
        (",step\n1,a,x,0,2024-01-01\n1,b,x,0,soon", "line 3, column 'step'"),
        (",step\n1,a,x,0,2024-01-01 10:00Z\n1,b,x,0,2024-01-01 11:00", "line 3, column 'step'"),
        (",step\n1,a,x,0,01/02/2024\n1,b,x,0,02/01/2024", "column 'step'.*day or the month"),
        (",Terminated\n1,a,x,0,yes\n1,b,x,0,no", "line 2, column 'Terminated'.*goes on at line 3"),
        (",terminated\n1,a,x,0,0\n1,a,x,0,maybe", "line 3, column 'terminated'"),
        (
            ",next_observation\n1,a,x,0,b\n2,a,x,0,\n1,c,x,0,",
            "line 2, column 'next_observation'.*'c'.*line 4",
        ),
        (",Reward\n1,a,x,0,0", "two columns for reward"),
        ("\n1,a,x,0\n1,b", "line 3, column 3: the row ends before its reward"),
        ("\n1,a,x,0\nExported today,,,", "line 3, column 'action'"),
        ("\n", "no rows"),
    ],
)
def test_a_bad_row_is_named(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(HEADER + rows + "\n")


def test_a_bad_file_is_explained(read):
    with pytest.raises(InputError, match="--columns episode=episode_id"):
        read(CLEAN.replace("episode", "episode_id"))
    with pytest.raises(InputError, match="line 3: this is not UTF-8"):
        read(CLEAN.replace(",b,", ",é,").encode("cp1252"))
    with pytest.raises(InputError, match="Did you mean 'reward'"):
        read(CLEAN, rewad="x")
    with pytest.raises(InputError, match="not a valid Parquet"):
        read(CLEAN, "log.parquet")
    with pytest.raises(InputError, match="line 3: each line must be one JSON object"):
        read('{"episode": 1}\n\n{"episode": \n', "log.jsonl")


@pytest.mark.parametrize(
    ("header", "ours"),
    [("Done", "terminated"), ("is_terminal", "terminated"), ("next_obs", "next_observation")],
)
def test_an_ignored_column_that_looks_like_ours_is_named(read, caplog, header, ours):
    text = f"{HEADER},{header}\n1,0,x,0,1\n"
    assert read(text, **{ours: header}) != read(text)
    (warning,) = caplog.messages
    assert f"--columns {ours}={header}" in warning
    assert ("truncated" in warning) == (header == "Done")


def test_advice_on_the_observation_column(read):
    with pytest.raises(InputError, match="--columns observation=obs"):
        read(CLEAN.replace("observation", "obs"))
    for several in (["observation", "action"], "observation,action"):
        with pytest.raises(InputError, match="first join them"):
            read(CLEAN, observation=several)


def test_how_an_episode_ends(read):
    text = f"""{HEADER},next_observation,terminated,truncated
1,0,0,1,5.0,TRUE,false
2,0,0,2,,false,false
3,0,0,3,1,,true
4,0,0,4,,,
5,0,0,5,,1,
5,1,,,,,
6,1,,,,0,
"""
    assert read(text) == [
        (0, [(0, 5, 1.0)], Ending.TERMINATED),
        (0, [(0, ..., 2.0)], Ending.HORIZON),
        (0, [(0, 1, 3.0)], Ending.HORIZON),
        (0, [(0, ..., 4.0)], Ending.UNSTATED),
        (0, [(0, 1, 5.0)], Ending.TERMINATED),
        (1, [], Ending.HORIZON),
    ]


def test_labels_keep_their_identity(read):
    cells = ["007", "7", "7.0", "=1+1", "'=1+1", "NA", "null", "", "<script>", "a;b", "東京", "TRUE"]
    text = HEADER + "".join(f"\n{at},{cell},{at % 2},0" for at, cell in enumerate(cells))
    found = read(text)
    assert [first for first, _, _ in found] == cells
    assert {type(steps[0][0]) for _, steps, _ in found} == {int}
    assert len(read(f"{HEADER}\n7,a,x,0\n007,a,x,0\n")) == 2


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [0.5, -1.5, 1e-7, 1e21, 0.1 + 0.2],
        [(14, 10, False), (np.int64(2), "a, b", np.True_)],
        [np.array([1, -20]), np.array([[0.5, 1], [1, 0]]), np.array([True, False]), [0, 1]],
        [{"door": 1}, b"\xff"],
    ],
)
def test_csv_cells_are_read_as_the_values_that_were_written(tmp_path, labels):
    rows, path = [(at, label, label, 0) for at, label in enumerate(labels)], tmp_path / "log.csv"

    def read_back():
        log = read_log(path)
        return repr((list(log.observations), list(log.actions)))

    with path.open("w", newline="") as file:
        csv.writer(file).writerows([HEADER.split(","), *rows])
    assert read_back() == repr((list(map(freeze, labels)),) * 2)
    if np.isscalar(labels[0]):
        pl.DataFrame(rows, HEADER.split(","), orient="row").write_csv(path)
        assert read_back() == repr((labels, labels))


@pytest.mark.parametrize(
    "cells",
    [["1.10", "1.2"], ["12e3"], ["1e+999"], ["0.10000000000000001"], ["(1)"], ["(0, 1]"],
     ["(0, 1)", "[0, 1]"], ["True", "true"], ["True", "1"], ["7", "7.0"]],
)  # fmt: skip
def test_cells_that_a_value_would_change_or_merge_stay_text(read, cells):
    found = read(HEADER + "".join(f'\n{at},"{cell}",x,0' for at, cell in enumerate(cells)))
    assert [first for first, _, _ in found] == cells


def test_a_next_observation_is_not_merged_with_another_spelling(read):
    found = read(f"{HEADER},next_observation\n1,1,x,0,True\n2,1,x,0,1.0\n")
    assert [steps[0][1] for _, steps, _ in found] == ["True", 1]


def test_a_policy_warns_once_of_an_observation_of_another_type(caplog):
    policy = pacframe.Policy.from_table([0, 1], [False, True])
    assert [policy.agent().reset(seen) for seen in (True, "other", "true", "true")] == [1, 0, 0, 0]
    assert len(caplog.messages) == 1
    assert "knows the observation True, but not 'true'" in caplog.text


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
@pytest.mark.parametrize(
    "labels", [AWKWARD, [3, -1, 10], ["a", "b c", "é"], ["1", "2"], [(0, 1), (1, 0)], ["[0 1]", "b'a'"]]
)
def test_what_we_write_reads_back(tmp_path, suffix, labels):
    steps = [(label, label, at / 3 - 1) for at, label in enumerate(labels)]
    episodes = Episodes.from_lists([(labels[0], steps[:length], True) for length in (0, 1, 99, 0, 2, 1)])
    episodes = evolve(episodes, ending=[*Ending, Ending.STOPPED])
    episodes.observation[-1] = pacframe.UNKNOWN
    write_log(episodes, tmp_path / f"log{suffix}")
    assert repr(listed(read_log(tmp_path / f"log{suffix}"))) == repr(listed(episodes))


def test_our_csv_is_safe_in_a_spreadsheet(tmp_path):
    labels = ["=1+1", "+1", "-x", "@a", "007", "\t=1", "a;=1"]
    write_log(
        Episodes.from_lists([(label, [(label, label, 0)], True) for label in labels]), tmp_path / "log.csv"
    )
    cells = pl.read_csv(tmp_path / "log.csv", infer_schema=False)["action"].to_list()
    assert cells == ["'=1+1", "'+1", "'-x", "'@a", "'007", '"\\t=1"', "a;=1"]
    assert '"a;=1"' in (tmp_path / "log.csv").read_text()


def test_json_lines_keep_their_types(read):
    rows = [
        {"episode": "e", "state": 7, "action": [0, 1], "reward": 1},
        {"episode": "e", "state": "7", "action": "null", "reward": 0.5, "terminated": True, "info": {"a": 1}},
    ]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))
    assert read(text, "log.jsonl") == [(7, [((0, 1), "7", 1.0), ("null", ..., 0.5)], Ending.TERMINATED)]
    with pytest.raises(InputError, match="line 3, column 'reward'"):
        read(text.replace("0.5", '"much"'), "log.jsonl")


def test_json_lines_with_numbers_that_are_not_finite(read):
    row = {"episode": 1, "state": 'a "NaN"', "action": 0, "reward": 1, "loss": [np.nan, -np.inf]}
    assert read(json.dumps(row), "log.jsonl") == [('a "NaN"', [(0, ..., 1.0)], Ending.UNSTATED)]
    for key, value in itertools.product(("state", "action", "reward"), (np.nan, np.inf)):
        with pytest.raises(InputError, match=f"line 1, column '{key}'"):
            read(json.dumps(row | {key: value}), "log.jsonl")


def test_json_lines_that_change_far_down_the_file(read):
    rows = [{"episode": at, "observation": 7, "action": "a", "reward": 1} for at in range(20_000)]
    rows += [{}, {"episode": "x", "observation": "7", "action": "a", "reward": "0.5", "Terminated": True}]
    found = read("\n".join(map(json.dumps, rows)), "log.jsonl")
    assert found[:-1] == [(7, [("a", ..., 1.0)], Ending.UNSTATED)] * 20_000
    assert found[-1] == ("7", [("a", ..., 0.5)], Ending.TERMINATED)


def test_frames():
    pd = pytest.importorskip("pandas")
    columns = {"episode": [1, 2, 1], "state": ["b", "a", "a"], "action": ["right", "right", "left"]}
    times = np.array(["2024-01-02", "2024-01-02", "2024-01-01"], "datetime64[ms]")
    columns |= {"reward": [-1.0, 1250.0, 0.5], "step": times}
    frame = pd.DataFrame(columns)
    for source in (
        frame,
        frame.set_index(["episode", "step"]),
        frame.convert_dtypes(),
        frame.astype({"action": "category"}).assign(step=frame.step.dt.date),
        frame.assign(step=frame.step.dt.tz_localize("UTC")),
        pl.DataFrame(columns),
        pl.LazyFrame(columns).cast({"state": pl.Categorical, "action": pl.Enum(["left", "right", "other"])}),
    ):
        assert listed(read_log(source)) == EXPECTED
    with pytest.raises(InputError, match=r"row 1 .*column 'state'"):
        read_log(frame.assign(state=["a", None, "b"]))


def test_frames_with_vectors_and_gaps():
    pd = pytest.importorskip("pandas")
    columns = {"episode": [0, 0], "observation": [[0, 1], [1, 1]], "action": [2.0, None], "reward": [1, None]}
    for source in (pd.DataFrame(columns), pl.DataFrame(columns)):
        assert repr(listed(read_log(source))) == repr([((0, 1), [(2, (1, 1), 1.0)], Ending.UNSTATED)])


def test_binned_observations(tmp_path):
    pd = pytest.importorskip("pandas")
    bins = pd.cut([1, 1, 7, 7], [0, 5, 10])
    frame = pd.DataFrame({"episode": range(4), "state": bins, "action": [0, 1] * 2, "reward": [1, 0, 0, 1]})
    frame.to_csv(tmp_path / "log.csv")
    for source in (frame, frame.astype({"state": "interval"}), tmp_path / "log.csv"):
        agent = pacframe.fit(source, horizon=1, markov=True).policy.agent()
        assert [agent.reset(seen) for seen in (bins[0], bins[2], "(5, 10]")] == [0, 1, 1]


def test_declared_actions_are_spelled_as_the_log_spells_them():
    log = pl.DataFrame({"episode": [1, 1, 2, 2], "state": "a", "action": 0, "reward": 1})
    result = pacframe.fit(log, horizon=2, markov=True, actions=["0", "1"])
    assert (list(result.model.actions), result.missing) == ([0, 1], [("a", 1)])
    assert "--truncated" in result.certificate.notes[0]


@pytest.mark.parametrize(
    ("cells", "declared", "actions"),
    [
        (["9.99"], [9.99, 19.99], [9.99, 19.99]),
        (["true"], ["True", "False"], [True, False]),
        (["9.99", "skip"], [9.99, 19.99, "skip"], [9.99, 19.99, "skip"]),
        (["007", "7"], ["007", "7", "8"], ["007", "7", "8"]),
        (["7"], [7, "7"], [7, "7"]),
    ],
)
def test_declared_actions_meet_the_cells_of_a_csv(tmp_path, cells, declared, actions):
    (tmp_path / "log.csv").write_text(HEADER + "".join(f"\n1,a,{cell},0" for cell in cells))
    result = pacframe.fit(tmp_path / "log.csv", horizon=2, markov=True, actions=declared)
    assert repr(list(result.policy.automaton.actions)) == repr(actions)


def test_the_order_of_rows_changes_nothing(tmp_path):
    rng = random.Random(0)
    rows = [
        f"e{episode},{rng.choice('abc')},{rng.choice('xy')},{rng.random():.2f},{step}"
        for episode in range(200)
        for step in range(rng.randint(1, 5))
    ]
    for name in ("sorted", "shuffled"):
        (tmp_path / "log.csv").write_text("\n".join([f"{HEADER},step", *rows]))
        pacframe.fit(tmp_path / "log.csv", horizon=4, markov=True, reward_range=(0, 1), out=tmp_path / name)
        rng.shuffle(rows)
    for name in ("policy.json", "model.json", "certificate.json"):
        assert (tmp_path / "sorted" / name).read_text() == (tmp_path / "shuffled" / name).read_text()
