//! The command's flags for callers that are no shell, so that both get the same checks and defaults.

use std::ffi::OsString;

use anyhow::Result;
use clap::Parser;

use super::export::FormArgs;
use super::model_args::SizeArgs;
use super::plan_args::PlanArgs;
use crate::{Bindings, Form, Output, Plan, Scenario, System};

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Alone<A: clap::Args> {
    #[command(flatten)]
    args: A,
}

#[derive(clap::Args)]
struct Planning {
    #[command(flatten)]
    planning: PlanArgs,
    #[command(flatten)]
    form: FormArgs,
}

/// From `--shape`, `--dim`, `--trips` and `--entry`. Bad usage is a [`clap::Error`].
pub fn bindings(words: Vec<OsString>) -> Result<Bindings> {
    Alone::<SizeArgs>::try_parse_from(words)?.args.bindings()
}

/// From the flags of `opsplit plan` that say how to plan. Bad usage is a [`clap::Error`].
pub fn scenario(system: System, words: Vec<OsString>) -> Result<Scenario> {
    let Planning { mut planning, form } = Alone::try_parse_from(words)?.args;
    if let Some(form) = form.form {
        planning.deploy_as(form);
    }
    planning.scenario_on(system)
}

/// From `--form`, or else from the plan. Bad usage is a [`clap::Error`].
pub fn form(words: Vec<OsString>, plan: &Plan, output: &Output) -> Result<Option<Form>> {
    Ok(Alone::<FormArgs>::try_parse_from(words)?.args.asked(plan, output))
}
