"""The rules of the queues, and how notices are combined."""

from datetime import UTC, datetime, timedelta

from inspkg.notices.notice import Survey, key_of, messages_of, new_notice
from inspkg.notices.outbox import Outbox

NOW = datetime(2026, 3, 14, tzinfo=UTC)


def notice(kind, about):
    return new_notice(kind, about, title=about, text=about)


def waiting(outbox):
    return {name: [each.title for each in queue.waiting] for name, queue in outbox.queues.items()}


def test_a_new_address_gets_open_conditions_but_no_past_events():
    outbox = Outbox()
    outbox.use_addresses(["a"], NOW)
    outbox.take(Survey(events=[notice("rollback", "past")], conditions=[notice("silent", "open")]))
    outbox.use_addresses(["a", "b"], NOW)
    assert waiting(outbox) == {"a": ["past", "open"], "b": ["open"]}


def test_an_address_that_is_left_out_keeps_its_queue_for_a_month():
    outbox = Outbox()
    outbox.use_addresses(["a", "b"], NOW)
    outbox.use_addresses(["b"], NOW)
    outbox.take(Survey(events=[notice("rollback", "missed")]))
    outbox.use_addresses(["b", "c"], NOW + timedelta(days=29))
    assert waiting(outbox) == {"a": ["missed"], "b": ["missed"], "c": []}
    outbox.use_addresses(["b", "c"], NOW + timedelta(days=31))
    assert waiting(outbox) == {"b": ["missed"], "c": []}


def test_a_site_that_was_not_checked_keeps_only_its_own_conditions():
    outbox = Outbox()
    outbox.take(Survey(conditions=[notice("drift", "cam1"), notice("drift", "cam10")]))
    outbox.take(Survey(unchanged={key_of("drift", "cam1")}))
    assert [each.title for each in outbox.conditions.values()] == ["cam1"]


def test_many_notices_of_one_kind_share_messages():
    notices = [notice("rollback", "one"), *(notice("silent", f"cam{n}.") for n in range(60))]
    messages = list(messages_of(notices))
    assert [len(message.notices) for message in messages] == [1, 25, 25, 10]
    assert all(each.text in message.body for message in messages for each in message.notices)
