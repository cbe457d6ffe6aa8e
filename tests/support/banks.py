"""Stand between the product and a real Hindsight bank, to watch it or to make it misbehave."""

from functools import partial

from oncall_memory.retrieval.hindsight import HindsightMemory


def intercept(monkeypatch, method, replacement):
    """Calls of the method go to `replacement(bank, real, argument)`; `real` is the bound method."""
    real = getattr(HindsightMemory, method)

    async def intercepted(bank, argument):
        return await replacement(bank, partial(real, bank), argument)

    monkeypatch.setattr(HindsightMemory, method, intercepted)
