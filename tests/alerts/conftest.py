import pytest

from support.receivers import Webhook


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver
