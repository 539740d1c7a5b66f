import numpy as np
import pytest
from gymnasium import spaces

from format_helpers import listed
from pacframe import Ending, InputError, read_log

minari = pytest.importorskip("minari")
pytest.importorskip("h5py")


@pytest.mark.filterwarnings("ignore")
def test_a_dataset_by_object_name_and_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    seen = {"cell": np.array([0, 1, 2]), "lamp": (np.array([1, 1, 0]),)}
    buffers = [
        minari.data_collector.EpisodeBuffer(
            observations=seen,
            actions=[1, 0],
            rewards=[0.0, 2.0],
            terminations=[False, ended],
            truncations=[False, not ended],
        )
        for ended in (True, False)
    ]
    space = spaces.Dict(cell=spaces.Discrete(3), lamp=spaces.Tuple([spaces.Discrete(2)]))
    dataset = minari.create_dataset_from_buffers(
        "walk-v0", buffers, observation_space=space, action_space=spaces.Discrete(2)
    )
    first, second, third = ((("cell", cell), ("lamp", (lamp,))) for cell, lamp in enumerate([1, 1, 0]))
    steps = [(1, second, 0.0), (0, third, 2.0)]
    for source in (dataset, "minari:walk-v0", tmp_path / "walk-v0"):
        assert listed(read_log(source)) == [(first, steps, Ending.TERMINATED), (first, steps, Ending.HORIZON)]
    with pytest.raises(InputError, match="absent-v0"):
        read_log("minari:absent-v0")
