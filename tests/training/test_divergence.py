import random

import pytest

from hcl_amr_dist.data.curriculum import Episode, Update
from hcl_amr_dist.errors import DivergenceError
from hcl_amr_dist.training.divergence import track_loss
from hcl_amr_dist.training.run_directory import TrainingState


def track_episodes(losses_by_episode):
    state = TrainingState()
    update_number = 0
    for episode, losses in losses_by_episode.items():
        for count, loss in enumerate(losses, 1):
            update_number += 1
            update = Update(update_number, episode, count == len(losses), False, 1, 1)
            track_loss(state, update, loss, 50_000, 1.0)
    return state


def test_noise_a_spike_and_a_deeper_episode_are_no_divergence():
    rng = random.Random(0)
    noisy_losses = [rng.uniform(0.5, 2.5) for _ in range(5000)]
    noisy_losses[100] = 7
    episodes = {Episode("structure", 1): [0.1] * 50, Episode("structure", 2): [4] * 50}
    assert track_episodes(episodes | {Episode("final", 1): noisy_losses}).min_mean_loss < 1.5


def test_lasting_rise_is_a_divergence_also_across_epochs():
    with pytest.raises(
        DivergenceError, match=r"update 61: the mean loss of 20 updates rose from 1\.00 to 2\.10"
    ):
        track_episodes({Episode("final", 1): [1] * 50, Episode("final", 2): [3] * 50})


def test_exploding_loss_is_a_divergence_at_once():
    with pytest.raises(DivergenceError, match=r"update 2: the loss is 1,500\.0"):
        track_episodes({Episode("structure", 1): [4], Episode("structure", 2): [1500]})
