//! The programs that no training task may have, so that scores on them measure generalization.

use evaps_core::dsl::Program;
use rustc_hash::FxHashSet;

use super::{Augmentation, Dataset, Entry, Split};

/// The validation and test programs that the training split lacks in every symmetric form, with all
/// those forms.
#[derive(Default)]
pub struct HeldOut(FxHashSet<Program>);

impl HeldOut {
    pub fn of(dataset: &Dataset, augmentations: &[Augmentation]) -> Self {
        let [training, validation, test] = Split::ALL.map(|split| dataset.tasks(split));
        Self::new(&training, validation.iter().chain(test.iter()), augmentations)
    }

    fn new<'a>(
        training: &[Entry],
        scored: impl Iterator<Item = &'a Entry>,
        augmentations: &[Augmentation],
    ) -> Self {
        let trained: FxHashSet<&Program> = training.iter().map(|entry| &entry.program).collect();
        let forms = |entry: &Entry| -> Vec<Program> {
            augmentations.iter().filter_map(|one| one.program(&entry.program)).collect()
        };
        let is_new = |forms: &Vec<Program>| forms.iter().all(|form| !trained.contains(form));
        Self(scored.map(forms).filter(is_new).flatten().collect())
    }

    pub fn contains(&self, program: &Program) -> bool {
        self.0.contains(program)
    }
}

#[cfg(test)]
mod tests {
    use evaps_core::domain::Domain;

    use super::*;
    use crate::dataset::Symmetries;

    #[test]
    fn a_program_is_held_out_in_all_its_forms_unless_training_has_one() {
        let domain = Domain::shipped("vizdoom").unwrap();
        let parse = |source| Program::parse(source, &domain).unwrap();
        let entry = |source| Entry { program: parse(source), scenes: [0; 6], steps: 2 };
        let alike = ["Demon", "Revenant"].map(String::from).to_vec();
        let augmentations = Symmetries { alike, mirrored: true }.augmentations(&domain).unwrap();
        let training = [entry("IF ISTHERE Demon:\n TURN_LEFT")];
        let scored =
            [entry("IF ISTHERE Revenant:\n TURN_RIGHT"), entry("IF ISTHERE Demon:\n MOVE_LEFT")];
        let held_out = HeldOut::new(&training, scored.iter(), &augmentations);
        assert!(!held_out.contains(&scored[0].program));
        assert!(held_out.contains(&scored[1].program));
        assert!(held_out.contains(&parse("IF ISTHERE Revenant:\n MOVE_RIGHT")));
        assert_eq!(held_out.0.len(), 4);
    }
}
