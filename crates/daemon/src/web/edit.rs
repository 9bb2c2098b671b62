//! The changes that an owner makes to a skill without touching its text.

use std::sync::Arc;

use evaps_core::error::{Error, Result};
use evaps_core::skill::{self, Comparison, Guide, Program, Skill, Statement, Step, Thing};
use evaps_core::{dsl, text};
use evaps_render::view::Quantity;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Edit {
    Rename {
        condition: usize,
        name: String,
    },
    RenameThing {
        thing: usize,
        name: String,
    },
    /// A condition's limit belongs to no one line.
    Number {
        line: Option<usize>,
        quantity: Quantity,
        value: f32,
    },
}

impl Edit {
    /// The skill's file after the edit. Reading that checks the new number's range.
    pub fn apply(&self, mut skill: Skill) -> Result<String> {
        let gone = || Error::bad_input("the skill has no such part; reload the page");
        let definitions = &mut skill.vocabulary.definitions;
        match *self {
            Self::Rename { condition, ref name } => {
                let name = free_name(name, condition, definitions.iter().map(|it| &it.name))?;
                definitions.get_mut(condition).ok_or_else(gone)?.name = name;
            }
            Self::RenameThing { thing, ref name } => {
                let things = &skill.vocabulary.things;
                let name = free_name(name, thing, things.iter().map(|it| &it.name))?;
                let old = things.get(thing).ok_or_else(gone)?.clone();
                replace_thing(&mut skill, &old, Thing { name, ..(*old).clone() })?;
            }
            Self::Number { quantity: Quantity::Limit(index), value, .. } => {
                match definitions.get_mut(index).map(|definition| &mut definition.comparison) {
                    Some(
                        Comparison::Below(_, limit)
                        | Comparison::Above(_, limit)
                        | Comparison::Sees(.., limit),
                    ) => *limit = value,
                    _ => return Err(gone()),
                }
            }
            Self::Number { line, quantity, value } => {
                let mut statements = skill.program.statements().to_vec();
                let statement = line.and_then(|mut line| on_line(&mut statements, &mut line));
                match (statement.ok_or_else(gone)?, quantity) {
                    (Statement::Act(Step::Move(motion)), Quantity::Amount) => motion.amount = value,
                    (Statement::Act(Step::Move(motion)), _) => match &mut motion.guide {
                        Some(Guide::Wall(_, distance)) => *distance = Some(value),
                        _ => return Err(gone()),
                    },
                    (Statement::Act(Step::Wait(seconds)), _) => *seconds = value,
                    (Statement::Repeat(count, _), _) => *count = whole(value)?,
                    _ => return Err(gone()),
                }
                skill.program = Program::new(statements)?;
            }
        }
        Ok(skill.file())
    }
}

/// `name` as it would be stored, unless another than `own` among `names` has it.
fn free_name<'a>(
    name: &str,
    own: usize,
    mut names: impl Iterator<Item = &'a String>,
) -> Result<String> {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    skill::check_name(&name)?;
    match names.position(|other| text::fold(other) == text::fold(&name)) {
        Some(other) if other != own => Err(Error::bad_input("that name is taken")),
        _ => Ok(name),
    }
}

fn replace_thing(skill: &mut Skill, old: &Thing, new: Thing) -> Result<()> {
    let new = Arc::new(new);
    let replace = |thing: &mut Arc<Thing>| {
        if thing.name == old.name {
            thing.clone_from(&new);
        }
    };
    let mut statements = skill.program.statements().to_vec();
    for mut line in 0..skill.lines().len() {
        if let Some(Statement::Act(Step::Move(motion))) = on_line(&mut statements, &mut line) {
            motion.target.iter_mut().for_each(replace);
        }
    }
    for definition in &mut skill.vocabulary.definitions {
        if let Comparison::Sees(thing, ..) = &mut definition.comparison {
            replace(thing);
        }
    }
    skill.vocabulary.things.iter_mut().for_each(replace);
    skill.program = Program::new(statements)?;
    Ok(())
}

fn whole(value: f32) -> Result<u32> {
    let fits = value.fract() == 0.0 && (1.0..=dsl::MAX_COUNT as f32).contains(&value);
    let refusal = || Error::bad_input(format!("give a whole number from 1 to {}", dsl::MAX_COUNT));
    fits.then_some(value as u32).ok_or_else(refusal)
}

/// The statement that is printed `lines` lines into `body`. An `ELSE:` is a line too.
fn on_line<'a>(body: &'a mut [Statement], lines: &mut usize) -> Option<&'a mut Statement> {
    for statement in body {
        if *lines == 0 {
            return Some(statement);
        }
        *lines -= 1;
        let found = match statement {
            Statement::Act(_) => None,
            Statement::If(_, inner) | Statement::While(_, inner) | Statement::Repeat(_, inner) => {
                on_line(inner, lines)
            }
            Statement::IfElse(_, then, otherwise) => on_line(then, lines).or_else(|| {
                // On the `ELSE:` itself this wraps round, and nothing is found.
                *lines = lines.wrapping_sub(1);
                on_line(otherwise, lines)
            }),
        };
        if found.is_some() {
            return found;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use evaps_render::view;

    use super::*;

    const SKILL: &str = "SKILL format 1\n\
        IF near:\n    WAIT 1 s\nELSE:\n    REPEAT 2:\n        TURN_LEFT 3 deg\n\
        FORWARD ALONG THE LEFT WALL AT 4 m UNTIL far, THEN 5 m MORE\n\
        WHERE:\nnear = nearest laser from -5 to 5 deg < 6 m\nfar = median laser from 5 to 9 deg > 7 m";

    fn edited(edit: Edit) -> Result<String> {
        edit.apply(Skill::parse(SKILL, None).unwrap())
    }

    #[test]
    fn each_number_in_a_sentence_can_be_changed_and_changes_nothing_else() {
        let skill = Skill::parse(SKILL, None).unwrap();
        let mut changed = Vec::new();
        for (line, view) in view::lines(&skill).iter().enumerate() {
            for number in view.sentence.iter().filter_map(|phrase| phrase.number) {
                let edit = Edit::Number { line: Some(line), quantity: number.quantity, value: 8.0 };
                let old = format!(" {}", number.value);
                let (before, after) = (skill.file(), edited(edit).unwrap());
                assert_ne!(before, after);
                assert_eq!(before, after.replacen(" 8", &old, 1));
                changed.push(number.value);
            }
        }
        assert_eq!(changed, [6.0, 1.0, 2.0, 3.0, 4.0, 7.0, 5.0]);
        assert!(
            edited(Edit::Number { line: Some(2), quantity: Quantity::Amount, value: 1.0 }).is_err()
        );
        assert!(
            edited(Edit::Number { line: Some(3), quantity: Quantity::Amount, value: 1.5 }).is_err()
        );
    }

    #[test]
    fn a_new_name_goes_wherever_the_old_one_stood_or_is_refused() {
        let rename = |name: &str| edited(Edit::Rename { condition: 0, name: name.to_owned() });
        let file = rename(" <b>\"wall\"  🧱").unwrap();
        assert_eq!(Skill::parse(&file, None).unwrap().lines()[0].text, "IF <b>\"wall\" 🧱:");
        for name in ["", "Far", "a or b", "a = b"] {
            assert!(rename(name).is_err(), "{name}");
        }
    }

    #[test]
    fn a_thing_is_renamed_in_its_motions_and_its_conditions() {
        let text = "SKILL format 1\nREPEAT 2:\n    TURN_LEFT TO cup\nFORWARD TOWARD cup UNTIL there\n\
            WHERE:\nthere = size of cup > 30 %\nTHINGS:\ncup = class \"41\"\ndog = class \"16\"";
        let skill = Skill::parse(text, None).unwrap();
        let rename =
            |name: &str| Edit::RenameThing { thing: 0, name: name.to_owned() }.apply(skill.clone());
        assert_eq!(rename("my  mug").unwrap(), skill.file().replace("cup", "my mug"));
        assert!(rename("Dog").is_err());
    }
}
