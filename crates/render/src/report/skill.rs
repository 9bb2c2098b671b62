//! The report on a skill that was learned from driving.

use evaps_core::error::Result;
use evaps_core::learn::Learned;
use evaps_core::senses::DriveLog;
use minijinja::value::Serde;
use minijinja::{Value, context};

use crate::view::{SkillView, THEME};

/// `learned` is what the learner made of `drives`.
pub fn skill_report(title: &str, drives: &[DriveLog], learned: &Learned) -> Result<String> {
    let style = [THEME, include_str!("skill.css")].concat();
    let values = context!(
        title,
        version => env!("CARGO_PKG_VERSION"),
        skill => Serde(SkillView::learned(learned, drives)),
        verified => !learned.skill.unverified,
        held_out => learned.held_out.as_ref().map(|it| context!(fits => it.fits, of => it.of)),
        set_aside => Serde(&learned.set_aside),
        warnings => Serde(&learned.warnings),
        show_next => Serde(&learned.show_next),
        style => Value::from_safe_string(style),
    );
    super::fill(include_str!("skill.html"), values)
}
