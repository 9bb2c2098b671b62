//! `evaps export`: a program in a form that runs without evaps.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::skill::Skill;
use evaps_host::files;
use evaps_render::Exported;

use super::output::print;
use super::unverified;

/// Write a program as a behaviour tree or as Python, to standard output
#[derive(clap::Args)]
pub struct Args {
    /// A skill's file, or a program in either printed form
    program_file: PathBuf,
    /// The form to write
    #[arg(long, value_name = "FORM", ignore_case = true)]
    to: Form,
    /// A shipped domain's name, or a domain file [default: vizdoom; none for a skill's file]
    #[arg(long)]
    domain: Option<String>,
    /// Make the program fail after this many actions [default: the domain's max_actions; none for a skill]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_actions: Option<u32>,
    /// Export a skill that is marked NOT VERIFIED
    #[arg(long)]
    unverified: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// BehaviorTree.CPP v4 XML
    Bt,
    /// The same, with Nav2's own nodes where it has one
    Nav2,
    /// A Python module
    Python,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let named = args.domain.as_deref().map(files::load_domain).transpose()?;
    let source = files::read_text(&args.program_file)?;
    let domain = match named {
        None if !Skill::is_file(&source) => Some(Domain::shipped(Domain::DEFAULT)?),
        named => named,
    };
    let Exported { text, to_supply } = export(args, &source, domain.map(Arc::new))
        .map_err(|error| error.at(args.program_file.display()))?;
    print(&text)?;
    if !to_supply.is_empty() {
        eprintln!("evaps: Nav2 lacks these nodes, so register them yourself:");
        to_supply.iter().for_each(|(id, duty)| eprintln!("  {id} {duty}"));
    }
    Ok(ExitCode::SUCCESS)
}

fn export(args: &Args, source: &str, domain: Option<Arc<Domain>>) -> Result<Exported> {
    let skill = Skill::parse(source, domain)?;
    unverified::check(&skill, source, &args.program_file, args.unverified)?;
    let form = match args.to {
        Form::Bt => evaps_render::Form::Tree,
        Form::Nav2 => evaps_render::Form::Nav2,
        Form::Python => evaps_render::Form::Python,
    };
    let name = args.program_file.file_stem().unwrap_or_default().to_string_lossy();
    evaps_render::export(&skill, form, &name, args.max_actions.map(|limit| limit as usize))
}
