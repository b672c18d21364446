"""A station that signs real records, but installs nothing and has no folder."""

from datetime import UTC, datetime

from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Act, Active, Applied, Enrolled, Record
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.files.journal import FORMAT


class SimulatedStation:
    def __init__(self, site: str, roster: Roster, time: datetime | None = None) -> None:
        self.site, self.key, self._registry = site, PrivateKey.generate(), roster.registry
        self.records = 0
        self._previous: str | None = None
        self._active: tuple[Active, ...] = ()
        self.first = self.record(Enrolled(FORMAT, self.key.public.pem, roster.founders, None), time)

    def record(self, act: Act, time: datetime | None = None) -> Signed:
        time, before = time or datetime.now(UTC), tuple(active.release for active in self._active)
        if isinstance(act, Applied):
            self._active = (Active(act.order.unverified(Order).release, time),)
        self.records += 1
        place = (self._registry, self.site, self.records, self._previous)
        signed = Signed.by(
            self.key, Record(*place, time, time, "line", "pc", act, before, self._active)
        )
        self._previous = signed.hash
        return signed


def site_names(count: int) -> list[str]:
    return [f"plant{n // 100}/line{n // 5 % 20}/cam{n % 5}" for n in range(count)]
