//! Tests of the whole product, through its library and its command. One binary keeps the build quick.

mod annotations;
mod brute_force;
mod calibrate;
mod cli;
mod common;
mod compare;
mod control_flow;
mod conversion;
mod export;
mod export_files;
mod external;
mod fit;
mod fuzzed;
mod interrupts;
mod limits;
mod mlir_models;
mod parameter_cache;
mod pins;
mod planner;
mod rewrites;
mod running;
mod scheduling;
mod stored_files;
mod sweep;
mod tpu;
mod unaided;
