mod hooks;
mod lifecycle;
mod order;
mod properties;
mod pruning;
