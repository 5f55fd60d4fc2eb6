"""The actor that serves each rank its part of every update."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import ray

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.curriculum import CorpusSizes, CurriculumSchedule, RankBatch

_UPDATES_PER_REQUEST = 16
_CorpusReference = tuple["ray.ObjectRef[CorpusSizes]"]  # Inside a tuple, Ray passes the reference unresolved.


class CurriculumActor:
    """A stateless actor: each request names the corpus and the first update, so a restart loses nothing."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._get_schedule = cache(self._build_schedule)
        self._shard_update = lru_cache(maxsize=4 * _UPDATES_PER_REQUEST)(CurriculumSchedule.shard_update)

    def count_updates(self, corpus: _CorpusReference) -> int:
        return len(self._get_schedule(corpus))

    def get_batches(
        self,
        corpus: _CorpusReference,
        first_update: int,
        rank: int,
        world_size: int,
        microbatch_tokens: int | None,
    ) -> list[RankBatch]:
        schedule = self._get_schedule(corpus)
        numbers = range(first_update, min(first_update + _UPDATES_PER_REQUEST, len(schedule) + 1))
        return [
            self._shard_update(schedule, number, world_size, microbatch_tokens)[rank] for number in numbers
        ]

    def _build_schedule(self, corpus: _CorpusReference) -> CurriculumSchedule:
        return CurriculumSchedule(ray.get(corpus[0]), self._config.curriculum, self._config.training)


class CurriculumClient:
    """Starts the actor, which reserves no CPU, and queries it for the workers."""

    def __init__(self, sizes: CorpusSizes, config: Config, **options: Any) -> None:
        self._corpus: _CorpusReference = (ray.put(sizes),)
        actor = ray.remote(CurriculumActor).options(
            num_cpus=0, max_restarts=-1, max_task_retries=-1, **options
        )
        self._actor: Any = actor.remote(config)

    def count_updates(self) -> int:
        count: int = ray.get(self._actor.count_updates.remote(self._corpus))
        return count

    def iterate_batches(
        self, first_update: int, rank: int, world_size: int, microbatch_tokens: int | None
    ) -> Iterator[RankBatch]:
        """Yield a rank's batches from `first_update` to the end, with one request prefetched."""
        request = self._actor.get_batches.remote(
            self._corpus, first_update, rank, world_size, microbatch_tokens
        )
        while batches := ray.get(request):
            first_update += len(batches)
            request = self._actor.get_batches.remote(
                self._corpus, first_update, rank, world_size, microbatch_tokens
            )
            yield from batches

    def stop_actor(self) -> None:
        ray.kill(self._actor)
