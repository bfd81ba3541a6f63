//! The Rust half of `benches/everything.py`: it generates models, and times one verb through the library.
//!
//! `library generate SHAPE OPS FILE`, or `library time VERB FILE FOLDER`, which prints wall and CPU seconds.

mod models;

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use cpu_time::ProcessTime;
use opsplit::formats::{self, Format, MlirOptions, WriteOptions};
use opsplit::graph::Dialect;
use opsplit::{Bindings, Form, Output, Request, Scenario, Study, Subject, System, Workload, tac};

fn generate(shape: &str, ops: usize, path: &Path) -> Result<()> {
    let dialect = if Format::of(path) == Some(Format::Onnx) { Dialect::Onnx } else { Dialect::Tflite };
    let model = match shape {
        "chain" => models::chain(dialect, ops),
        "fan" => models::fan(dialect, ops),
        "lattice" => models::lattice(dialect, ops),
        "functions" => models::functions(ops),
        "quantised" => models::quantised(ops),
        _ => bail!("there is no shape `{shape}`"),
    };
    if Format::of(path) == Some(Format::Mlir) {
        let mut out = BufWriter::new(File::create(path)?);
        formats::write_mlir(&model, &mut out, MlirOptions::default())?;
        return Ok(out.flush()?);
    }
    formats::write(&model, path, &WriteOptions::default())?;
    Ok(())
}

/// As the command of that name, from reading the file on, but without printing.
fn run(verb: &str, path: &Path, folder: &Path) -> Result<()> {
    let (verb, option) = verb.split_once(' ').unwrap_or((verb, ""));
    let open = || Workload::open(path, &Bindings::default());
    let scenario = || anyhow::Ok(Scenario::new(System::load(System::DEFAULT, &[])?, Request::default()));
    match verb {
        "inspect" => drop(black_box(open()?.inspect())),
        "plan" => {
            let mut scenario = scenario()?;
            scenario.request.objective = option.parse()?;
            black_box(scenario.plan(&open()?)?);
        }
        "explain" => {
            let (workload, scenario) = (open()?, scenario()?);
            black_box(scenario.explain(&workload, &scenario.plan(&workload)?)?);
        }
        "report" => {
            let (workload, scenario) = (open()?, scenario()?);
            black_box(scenario.html(&workload, &scenario.plan(&workload)?)?);
        }
        "sweep" => {
            let models = vec![Subject::open(path, Bindings::default())?];
            let study = Study {
                models,
                scenarios: vec![scenario()?],
                axes: vec![option.parse()?],
                ..Study::default()
            };
            black_box(study.run(|_, _| true)?);
        }
        "export" => {
            let (workload, (form, name)) = (open()?, option.split_once(' ').unwrap_or_default());
            let (plan, output) = (scenario()?.plan(&workload)?, Output::new(&folder.join(name), &[path])?);
            workload.export(&plan, form.parse::<Form>()?, &output, &WriteOptions::default())?;
        }
        "opt" => {
            let (mut model, system) = (formats::read(path)?, System::load("tac", &[])?);
            for pass in tac::Pass::PIPELINE {
                pass.run(&mut model, &system, &tac::Options::default())?;
            }
        }
        "solve" => {
            drop(black_box(opsplit::schedule::file::answer(&fs::read_to_string(path)?, option.parse()?)?))
        }
        _ => bail!("there is no verb `{verb}`"),
    }
    Ok(())
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["generate", shape, ops, path] => generate(shape, ops.parse()?, path.as_ref())?,
        ["time", verb, path, folder] => {
            let (wall, cpu) = (Instant::now(), ProcessTime::now());
            run(verb, path.as_ref(), folder.as_ref())?;
            println!("{} {}", wall.elapsed().as_secs_f64(), cpu.elapsed().as_secs_f64());
        }
        [] => println!("benches/everything.py runs this program"),
        _ => bail!("expected `generate SHAPE OPS FILE` or `time VERB FILE FOLDER`"),
    }
    Ok(())
}
