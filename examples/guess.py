"""An agent of your own on trial: oncall trial run --task guess:trial --out guess"""

import random

from oncall_memory import Proposal, Result, Trial, Turn

DOORS = [f"door-{number:02}" for number in range(40)]


class FindTheDoor:
    brief = f"One of these doors opens: {', '.join(DOORS)}."

    def __init__(self, seed: int) -> None:
        self.right = random.Random(seed).choice(DOORS)

    async def attempt(self, action: str) -> Result:
        if action == self.right:
            return Result(score=1, note=f"{action} opens")
        return Result(score=0, note=f"{action} is locked", status="locked")


def agent(turn: Turn) -> Proposal:
    notes = {note.text.split()[0]: note for note in [*turn.recalled, *turn.history]}
    for door, note in notes.items():
        if note.text.endswith("opens"):
            return Proposal(action=door, reason="It opened before.", cites=[note.id])
    untried = [door for door in DOORS if door not in notes]
    return Proposal(action=random.Random(turn.seed).choice(untried))


trial = Trial(task=FindTheDoor, agent=agent)
