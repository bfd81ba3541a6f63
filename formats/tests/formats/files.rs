use std::fs;

use opsplit_formats::{fixtures, read, read_chunks};

use crate::{assert_has, samples};

#[test]
fn the_extension_picks_the_format_in_any_case() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in [
        ("a.TFLite", fixtures::tflite(&samples::tflite())),
        ("b.ONNX", fixtures::onnx(&samples::onnx())),
        ("c.Mlir", samples::TFL.into()),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        assert_eq!(read(&path).unwrap().entries.len(), 1, "{name}");
    }
}

#[test]
fn a_file_that_is_no_model_gets_one_sentence() {
    let folder = tempfile::tempdir().unwrap();
    let (tflite, onnx) = (fixtures::tflite(&samples::tflite()), fixtures::onnx(&samples::onnx()));
    let cases: [(&str, &[u8], &str); 12] = [
        ("empty.onnx", b"", "the file is empty"),
        ("model.pb", &onnx, "must end in .tflite, .onnx or .mlir"),
        ("onnx.tflite", &onnx, "not a TFLite model"),
        ("tflite.onnx", &tflite, "ONNX model"),
        ("page.onnx", b"<!DOCTYPE html><html></html>", "not an ONNX model"),
        ("pointer.onnx", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("half.tflite", &tflite[..tflite.len() / 2], "truncated"),
        ("half.onnx", &onnx[..onnx.len() / 2], "truncated"),
        ("binary.mlir", b"func\n  \xff", "line 2 is not UTF-8"),
        ("bytecode.mlir", b"ML\xefR\x01", "bytecode"),
        ("wide.mlir", b"\xff\xfef\0", ":1:1: expected a function"),
        ("comment.mlir", b"// nothing\n", "defines no function"),
    ];
    for (name, bytes, expected) in cases {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        let error = read(&path).unwrap_err().to_string();
        assert!(error.starts_with(path.to_str().unwrap()) && !error.contains('\n'), "{error}");
        assert_has(&error, expected);
    }
    assert_has(&read(folder.path()).unwrap_err().to_string(), "is a directory");
    assert_has(&read(&folder.path().join("absent.onnx")).unwrap_err().to_string(), "cannot read the file");
}

#[test]
fn chunks_are_separate_models() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("two.mlir");
    fs::write(
        &path,
        format!("// only a licence\n// -----\n{}\n  // -----\r\n{}", samples::TFL, samples::STABLEHLO),
    )
    .unwrap();
    assert_eq!(read_chunks(&path).unwrap().len(), 2);
    assert_has(&read(&path).unwrap_err().to_string(), "holds 2 modules");
}
