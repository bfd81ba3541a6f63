//! Device and system descriptions for opsplit. `docs/targets.md` describes the file format.

mod catalogue;
mod device;
mod error;
mod fitted;
mod load;
mod program;
mod quantity;
mod runtime;
mod schema;
pub mod support;
mod system;
pub mod table;
pub mod tpu;

pub use catalogue::{Listing, catalogue};
pub use device::{Cache, Device, Element, Memory, Rates};
pub use error::{Error, unknown};
pub use fitted::{Fitted, Layout, Multiple, Spread, Term};
pub use load::Variation;
pub use program::Program;
pub use quantity::{Bandwidth, Duration, Fraction, Frequency, Rate, Size, number_in, split_figure};
pub use runtime::{Chain, Efficiency, Folding, FusionRule, RewriteName, Runtime, Runtimes, Step, Unaided};
pub use schema::json_schema;
pub use system::{Form, Link, Sources, System, is_device_name};
