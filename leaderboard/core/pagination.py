"""Splits a list into numbered pages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pagination:
    item_count: int
    requested_page: int = 1
    page_size: int = 50

    @property
    def page_count(self) -> int:
        return max(1, -(-self.item_count // self.page_size))

    @property
    def page(self) -> int:
        return min(max(1, self.requested_page), self.page_count)

    @property
    def item_slice(self) -> slice:
        return slice((self.page - 1) * self.page_size, self.page * self.page_size)
