//! `evaps export`: a program in a form that runs without evaps.

use std::path::PathBuf;
use std::process::ExitCode;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::Result;
use evaps_host::files;

use super::output::print;

/// Write a program as a behaviour tree or as Python, to standard output
#[derive(clap::Args)]
pub struct Args {
    /// The program, in either printed form
    program_file: PathBuf,
    /// The form to write
    #[arg(long, value_name = "FORM", ignore_case = true)]
    to: Form,
    /// A shipped domain's name, or a domain file
    #[arg(long, default_value = Domain::DEFAULT)]
    domain: String,
    /// Make the program fail after this many actions [default: the domain's max_actions]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_actions: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// BehaviorTree.CPP v4 XML
    Bt,
    /// A Python module
    Python,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (domain, file) = (files::load_domain(&args.domain)?, &args.program_file);
    let limit = args.max_actions.map_or(domain.max_actions, |limit| limit as usize);
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let exported =
        Program::parse(&files::read_text(file)?, &domain).and_then(|program| match args.to {
            Form::Bt => evaps_render::behavior_tree(&program, &domain, &name, limit),
            Form::Python => evaps_render::python(&program, &domain, limit),
        });
    print(&exported.map_err(|error| error.at(file.display()))?)?;
    Ok(ExitCode::SUCCESS)
}
