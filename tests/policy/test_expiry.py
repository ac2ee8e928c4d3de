"""`expires`"""

import asyncio
from datetime import UTC, datetime

from tests.library.setups import USER, policy_for
from tests.support.spies import Spy


def test_calls_run_through_the_last_day_and_none_after_it(project, clock):
    act, now = Spy("act", {}), datetime.now(UTC)
    clock.advance(days=1, hours=23 - now.hour, minutes=30 - now.minute)
    last_day = datetime.fromordinal(now.toordinal() + 1).date().isoformat()
    session = project.guard(policy_for("act", expires=last_day), tools=[act]).session(USER)
    assert (session.call("act").status, len(session.tools())) == ("ok", 1)

    clock.advance(hours=1)
    outcomes = session.call("act"), asyncio.run(session.acall("act")), session.decide("act")
    assert ({outcome.code for outcome in outcomes}, session.tools(), len(act.calls)) == ({"check_failed"}, [], 1)
    assert f"last day was {last_day}" in project.audit()[-1]["cause"]
