"""An explorer: chooses what to play next."""

from typing import ClassVar

from attrs import field, frozen, validators

import pacframe


@frozen
class Example:
    """Plays the best policy so far, with some random steps."""

    # Each field is an option: --set explorer.random_share=0.2.
    random_share: float = field(default=0.5, validator=[validators.ge(0), validators.le(1)])

    needs: ClassVar = {pacframe.Need.LIVE}

    def advance(
        self, view: pacframe.View, state: pacframe.State, played: pacframe.Episodes | None
    ) -> pacframe.Request | pacframe.Phase:
        if played is not None:  # the answer to this round's request
            return pacframe.Phase()
        policy = view.previous.candidate if view.previous else None
        episodes = max(32, view.data.episodes_played // 2)
        return pacframe.Request(policy, episodes, random_share=self.random_share)
