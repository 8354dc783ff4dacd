"""Outgoing mail: `outbox` queues it, `delivery` sends it through `smtp`, and `sender` schedules that."""
