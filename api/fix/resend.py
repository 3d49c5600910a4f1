"""The answer to a ResendRequest: kept messages again, and gap fills for the rest."""

from collections.abc import Iterator

from api.fix.codec import SOH, Framer, frame, timestamp
from api.fix.session import COMP_ID, Session
from monitoring.clock import now_ms


def resend(session: Session, first: int, last: int) -> Iterator[bytes]:
    """A piece at a time, so that a long one holds neither the loop nor much memory."""
    due = unread = first
    while unread <= last and (run := session.kept_from(unread)):
        framer, piece = Framer(len(run[1])), []
        framer.feed(run[1])
        while body := framer.next_body():
            kind, _, _, numbered, sent, *rest = body.split(SOH, 5)
            if due <= (number := int(numbered[3:])) <= last:
                if number > due:
                    piece.append(_gap_fill(session, due, number))
                piece.append(_again(session, kind[3:], number, sent[3:], *rest))
                due = number + 1
        unread = run[0] + 1
        yield b"".join(piece)
    if due <= last:
        yield _gap_fill(session, due, last + 1)


def _gap_fill(session: Session, number: int, next_number: int) -> bytes:
    return _again(session, "4", number, timestamp(now_ms()), f"123=Y{SOH}36={next_number}")


def _again(session: Session, kind: str, number: int, first_sent: str, *body: str) -> bytes:
    route = f"35={kind}", f"49={COMP_ID}", f"56={session.comp_id}", f"34={number}"
    times = "43=Y", f"52={timestamp(now_ms())}", f"122={first_sent}"
    return frame(SOH.join((*route, *times, *body, "")))
