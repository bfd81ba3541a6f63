//! Generates the ONNX message types, without `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const SCHEMA: &str = "src/onnx/onnx.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SCHEMA}");
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("onnx.descriptors");
    let mut compiler = protox::Compiler::new(["src/onnx"])?;
    fs::write(&descriptors, compiler.open_file("onnx.proto")?.encode_file_descriptor_set())?;
    // The generator has cargo watch this file, so with a fresh date it would make every build run again.
    fs::File::options().write(true).open(&descriptors)?.set_modified(fs::metadata(SCHEMA)?.modified()?)?;
    buffa_build::Config::new()
        .descriptor_set(descriptors)
        .files(&["onnx.proto"])
        .preserve_unknown_fields(false)
        .generate_with_setters(false)
        .include_file("proto.rs")
        .compile()
}
