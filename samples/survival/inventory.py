"""Putting stacks into an `Inventory`, and taking them out."""

from __future__ import annotations

from voxelecs.samples.survival.components import Inventory, Stack

MAX_STACK = 64


def merged(slot: Stack | None, stack: Stack) -> tuple[Stack | None, Stack | None]:
    """A slot after it has taken what it can of a stack, and what is left over."""
    if slot is not None and slot.item != stack.item:
        return slot, stack
    total = Stack(stack.item, stack.amount + (slot.amount if slot else 0))
    return total._replace(amount=min(total.amount, MAX_STACK)), less(total, MAX_STACK)


def less(stack: Stack, amount: int) -> Stack | None:
    return Stack(stack.item, stack.amount - amount) if stack.amount > amount else None


def add(bag: Inventory, stack: Stack) -> Stack | None:
    """Fill up stacks of the same item, and then empty slots. Returns what does not fit."""
    left: Stack | None = stack
    for index in sorted(range(len(bag.slots)), key=lambda index: bag.slots[index] is None):
        if left is not None:
            bag.slots[index], left = merged(bag.slots[index], left)
    return left


def has_room(bag: Inventory, item: str) -> bool:
    return any(slot is None or (slot.item == item and slot.amount < MAX_STACK) for slot in bag.slots)


def count(bag: Inventory, item: str) -> int:
    return sum(slot.amount for slot in bag.slots if slot and slot.item == item)


def remove(bag: Inventory, item: str, amount: int) -> None:
    for index, slot in enumerate(bag.slots):
        if slot and slot.item == item and amount > 0:
            bag.slots[index], amount = less(slot, amount), amount - slot.amount


def held(bag: Inventory) -> str | None:
    """The item in the chosen slot of the hotbar."""
    stack = bag.slots[bag.chosen]
    return stack.item if stack else None


def use_held(bag: Inventory) -> None:
    if stack := bag.slots[bag.chosen]:
        bag.slots[bag.chosen] = less(stack, 1)


def move(bag: Inventory, source: int, target: int) -> None:
    """Join two stacks of the same item, or swap any others."""
    moving, there = bag.slots[source], bag.slots[target]
    if source != target and moving and there and moving.item == there.item:
        bag.slots[target], bag.slots[source] = merged(there, moving)
    else:
        bag.slots[target], bag.slots[source] = moving, there
