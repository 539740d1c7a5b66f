"""version-1/ holds a device's run of 60 steps, continued for 14 more until it failed. Never write it anew."""

import shutil
from contextlib import closing
from pathlib import Path

from pacframe import Ending, Episodes
from pacframe.files.folder import RunFolder


def test_a_version_1_checkpoint_and_journal_open_whole(tmp_path):
    copy = shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "run")
    with closing(RunFolder(copy, resume=True)) as folder:
        saved = folder.open()
        histories, counts = saved["data"]["histories"], saved["data"]["counts"]
        entries = folder.journal(saved["round"], histories.between(0, 0)).saved

    assert (len(histories), histories.steps, histories.reward.sum()) == (17, 60, 5)
    assert tuple(histories.observations) == ("idle", "connected", "broker crashed")
    assert histories.action[:8].tolist() == [2, 1, 0, 0, 1, 0, 1, 0]
    assert counts.moments[:, 0].tolist() == [15, 11, 13, 5, 5, 5, 6]
    assert counts.starts.tolist() == [17, 0, 0]
    recounted = type(counts).of(histories, counts.automaton, counts.class_cuts)
    assert (recounted.keys.tolist(), recounted.moments.tolist()) == (
        counts.keys.tolist(),
        counts.moments.tolist(),
    )

    journalled = Episodes.concatenate([entry.episodes for entry in entries])
    assert journalled.action.tolist() == [1, 1, 2, 2, 2, 1, 2, 0, 1, 0, 2, 0, 2, 2]
    assert journalled.observation.tolist() == [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 0]
    assert journalled.ending.tolist() == [Ending.HORIZON] * 3 + [Ending.BUDGET]
