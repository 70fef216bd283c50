"""Everything that Crossfoot remembers, under one root."""

from crossfoot.storage.backlogs import Backlogs
from crossfoot.storage.checked import Checked
from crossfoot.storage.decisions import Decisions
from crossfoot.storage.files import Files
from crossfoot.storage.reports import Reports


class Store:
    """`Store(settings.reports)`. Nothing is created until something is written."""

    def __init__(self, location: str) -> None:
        self.files = Files(location)
        self.reports = Reports(self.files)
        self.decisions = Decisions(self.files)
        self.checked = Checked(self.files)
        self.backlogs = Backlogs(self.files)
