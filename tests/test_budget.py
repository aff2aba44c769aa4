import time

from compiler_opt.support import budget


def test_paused_time_is_not_spent(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(budget, "CLOCK", type(budget.CLOCK)())
    ten = budget.Budget(10)
    with budget.CLOCK.paused():
        now[0] += 30
        with budget.CLOCK.paused():  # As when a second thread waits for the same plugin.
            now[0] += 30
        assert not ten.is_late()
    now[0] += 5
    assert (ten.used(0), ten.deadline, budget.Budget(10).deadline) == (0.5, 170, 175)
