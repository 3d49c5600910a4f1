"""Every kind of note that a log may hold."""

from schemas.custody_notes import CustodyNote
from schemas.desk_notes import DeskNote
from schemas.login_notes import LoginNote
from schemas.notes import CoreNote
from schemas.perpetual_notes import PerpetualNote

AnyNote = CoreNote | PerpetualNote | DeskNote | CustodyNote | LoginNote
