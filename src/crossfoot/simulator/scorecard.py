from enum import Enum


class Slip(Enum):
    pass
