//! An application in the forms that Argo CD's API server reads from its Redis.

mod hosts;
mod managed;
mod network;
mod node;
mod pod;
#[cfg(test)]
mod tests;
mod tree;

pub use hosts::{Host, hosts};
pub use managed::managed_resource;
pub use node::Node;
pub use tree::{Pool, Tree, usual_children};
