//! The report: one HTML page with a result, its open questions and its examples.
//!
//! The template escapes every value, and the page forbids itself scripts and requests.

mod skill;
mod strip;

use evaps_core::domain::Domain;
use evaps_core::dsl::Line;
use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::example::Example;
use evaps_core::synthesis::Synthesis;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

pub use self::skill::skill_report;
use self::strip::Strips;

/// A line of the best program.
#[derive(Serialize)]
struct ShownLine<'a> {
    depth: usize,
    /// Empty for an action.
    keyword: &'a str,
    rest: &'a str,
}

impl<'a> ShownLine<'a> {
    fn new(lines: &'a [Line], index: usize) -> Self {
        let Line { depth, text, .. } = &lines[index];
        let has_body = lines.get(index + 1).is_some_and(|next| next.depth > *depth);
        let keyword = text.find([' ', ':']).filter(|_| has_body).unwrap_or(0);
        let (keyword, rest) = text.split_at(keyword);
        Self { depth: *depth, keyword, rest }
    }
}

/// The page for a synthesis from `examples`. Its only pictures are frames that passed the gate.
pub fn report(
    title: &str,
    examples: &[Example],
    synthesis: &Synthesis,
    domain: &Domain,
) -> Result<String> {
    let result = synthesis.document(None, domain);
    let lines = synthesis.programs.first().map_or_else(Vec::new, |best| best.program.lines(domain));
    let shown: Vec<_> = (0..lines.len()).map(|index| ShownLine::new(&lines, index)).collect();
    let rivals = result.open.rivals.iter().map(
        |rival| context!(indented => rival.indented.trim_end(), steps => rival.instructions()),
    );
    let values = context!(
        title,
        domain => domain.name.as_str(),
        version => env!("CARGO_PKG_VERSION"),
        total => examples.len(),
        result => Serde(&result),
        remarks => result.remarks(),
        rivals => rivals.collect::<Vec<Value>>(),
        lines => Serde(&shown),
        strips => Serde(Strips::new(examples, synthesis, &lines, domain).build()?),
        style => Value::from_safe_string(include_str!("page.css").to_owned()),
    );
    fill(include_str!("page.html"), values)
}

fn fill(template: &str, values: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let page = environment.render_named_str("page.html", template, values);
    page.or_fail(ErrorCode::Internal, "cannot write the report")
}
