"""A writer that hangs during its turn, on PostgreSQL."""

from contextlib import closing

import pytest

from upriver import StoreError
from upriver.store.store import Store


def test_it_holds_up_the_others(postgres_url):
    impatient = f"{postgres_url}?options=-c%20lock_timeout%3D300ms"
    hung, other = Store(postgres_url, create=True), Store(impatient)
    with closing(hung), closing(other), hung.writing(), pytest.raises(StoreError, match="lock"), other.writing():
        pass


def test_the_database_can_be_told_to_end_its_turn(postgres_url):
    limited = f"{postgres_url}?options=-c%20idle_in_transaction_session_timeout%3D1s"
    with closing(Store(postgres_url, create=True)) as other, closing(Store(limited)) as hung:
        with pytest.raises(StoreError, match="idle-in-transaction"), hung.writing(), other.writing():
            pass
        with hung.writing():
            assert hung.work.count() == 0
