//! Slots, placement, hand-over and watch budgets, as pure state machines.
