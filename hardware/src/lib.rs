//! Hardware plugins that turn a system into an opsplit cost table.

mod alternatives;
mod batch;
mod driver;
mod fitted;
mod folding;
mod fusion;
mod gauge;
mod kinds;
mod models;
mod plugin;
mod price;
mod support;
mod survey;

pub use batch::Batch;
pub use fitted::Charge;
pub use gauge::Gauge;
pub use opsplit_targets::Error;
pub use plugin::{Context, Factory, Kernel, Plugin, Plugins, Setup};
pub use price::{Itemised, Pricer, check, itemise, price};
pub use support::Lift;
