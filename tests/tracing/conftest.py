import pytest

from ortcy._stages.compiled import CompiledSteps


@pytest.fixture
def asked(monkeypatch):
    """Lists each batch that a program has left to the library, or what made it refuse that."""
    batches, ask, after = [], CompiledSteps.ask_library, CompiledSteps.after_refusal

    def ask_library(self, data, *arguments):
        batches.append(data)
        return ask(self, data, *arguments)

    def after_refusal(self, error, data, wanted):
        batches.append(error)
        return after(self, error, data, wanted)

    monkeypatch.setattr(CompiledSteps, "ask_library", ask_library)
    monkeypatch.setattr(CompiledSteps, "after_refusal", after_refusal)
    return batches
