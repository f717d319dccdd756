//! Which recordings are trained on, which choose the best epoch, and which give the final score.

use std::collections::BTreeMap;

use seldgen_core::layout::TEST_FOLD;
use seldgen_core::seed::Seed;
use seldgen_core::span::Span;
use seldgen_core::{Error, Result, corpus};
use serde::{Deserialize, Serialize};

use crate::corpus::Recording;

/// STARSS's real training recordings.
const REAL_TRAINING_FOLD: u32 = 3;
/// With fewer rooms, one is too much of the data to give up, and single recordings are held out instead.
const MIN_ROOMS: usize = 5;

/// What a recording is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Trained on.
    Train,
    /// Held out of the training folds.
    Validation,
    /// The test fold.
    Test,
    /// A swapped copy of a recording that is held out.
    Unused,
}

impl Role {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
            Self::Unused => "unused",
        }
    }
}

/// How the data is divided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "kind", deny_unknown_fields)]
pub enum Protocol {
    /// The test fold has no part in training, in the statistics, or in choosing the epoch.
    Honest {
        /// About how much of the training data is held out.
        #[serde(default = "usual_validation_share")]
        validation_share: f64,
    },
    /// As the DST and CST-former papers and the official baselines do it: the test fold is in the statistics, and
    /// chooses the epoch.
    Papers,
}

fn usual_validation_share() -> f64 {
    0.1
}

impl Default for Protocol {
    fn default() -> Self {
        Self::Honest { validation_share: usual_validation_share() }
    }
}

impl Protocol {
    /// Its name in recipes.
    pub fn name(self) -> &'static str {
        if self == Self::Papers { "papers" } else { "honest" }
    }

    /// The role of the recordings that choose the best epoch.
    pub fn chooses_epoch(self) -> Role {
        if self == Self::Papers { Role::Test } else { Role::Validation }
    }

    /// Whether recordings of a role enter the statistics that features are standardised with.
    pub fn is_in_statistics(self, role: Role) -> bool {
        role == Role::Train || role == Role::Test && self == Self::Papers
    }

    /// The role of each recording. It does not depend on the run's seed, so runs of several seeds compare.
    pub fn roles(self, recordings: &[Recording]) -> Result<Vec<Role>> {
        let role = |it: &Recording| if it.is_test() { Role::Test } else { Role::Train };
        let mut roles: Vec<Role> = recordings.iter().map(role).collect();
        match self {
            Self::Honest { validation_share } => {
                Span::from(validation_share).require_within("validation_share", 0.0..=0.5)?;
                held_out(recordings, &roles, validation_share)
                    .into_iter()
                    .for_each(|index| roles[index] = Role::Validation);
            }
            Self::Papers if !roles.contains(&Role::Test) => {
                return Err(Error::Mismatch(format!(
                    "the papers' protocol needs fold {TEST_FOLD}, which the data does not have"
                )));
            }
            Self::Papers => {}
        }
        for (role, recording) in roles.iter_mut().zip(recordings) {
            if *role != Role::Train && corpus::unswapped(&recording.stem) != recording.stem {
                *role = Role::Unused;
            }
        }
        Ok(roles)
    }
}

/// The indices of whole rooms, or of recordings with their swapped copies, that make up about `share`.
fn held_out(recordings: &[Recording], roles: &[Role], share: f64) -> Vec<usize> {
    // Validation should be like the test, so where there are real recordings it is taken from those.
    let is_real = |index: &usize| {
        !recordings[*index].is_generated && recordings[*index].fold() == Some(REAL_TRAINING_FOLD)
    };
    let mut pool: Vec<usize> = (0..recordings.len()).filter(|&index| roles[index] == Role::Train).collect();
    if pool.iter().any(is_real) {
        pool.retain(is_real);
    }
    // Groups come in the order of a hash of what they share, which is as good as shuffled.
    let grouped = |key: &dyn Fn(&Recording) -> Seed| {
        let mut groups = BTreeMap::<u64, Vec<usize>>::new();
        pool.iter()
            .for_each(|&index| groups.entry(key(&recordings[index]).digest()).or_default().push(index));
        groups.into_values().collect::<Vec<_>>()
    };
    let mut groups = grouped(&|it| Seed::new(0).at(it.room().map_or(u64::MAX, u64::from)));
    if groups.len() < MIN_ROOMS {
        // Equal stems stay together across datasets too, since one may hold the swapped copies of another.
        groups = grouped(&|it| Seed::new(0).named(corpus::unswapped(&it.stem)));
    }
    if share == 0.0 || groups.len() < 2 {
        return Vec::new();
    }
    let (wanted, mut chosen) = (share * pool.len() as f64, Vec::new());
    for group in &groups {
        // A group is taken if that brings the count nearer to the wanted one.
        if (chosen.len() as f64) + group.len() as f64 / 2.0 < wanted {
            chosen.extend(group);
        }
    }
    if chosen.is_empty() { groups.into_iter().min_by_key(Vec::len).unwrap_or_default() } else { chosen }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recordings(stems: impl IntoIterator<Item = String>) -> Vec<Recording> {
        let recording = |stem| Recording {
            dataset: 0,
            stem,
            audio: "".into(),
            label_file: "".into(),
            labels: Vec::new(),
            is_generated: false,
            fingerprint: 0,
        };
        stems.into_iter().map(recording).collect()
    }

    fn fold(fold: u32, rooms: std::ops::Range<u32>, mixtures: u32) -> impl Iterator<Item = String> {
        rooms.flat_map(move |room| (0..mixtures).map(move |mix| format!("fold{fold}_room{room}_mix{mix}")))
    }

    fn having<'a>(all: &'a [Recording], roles: &[Role], role: Role) -> Vec<&'a Recording> {
        all.iter().zip(roles).filter(|(_, own)| **own == role).map(|(recording, _)| recording).collect()
    }

    #[test]
    fn whole_real_rooms_are_held_out_and_the_test_fold_shapes_nothing() {
        let all = recordings(fold(1, 1..7, 150).chain(fold(3, 1..21, 5)).chain(fold(4, 30..33, 9)));
        let roles = Protocol::default().roles(&all).unwrap();
        let validation = having(&all, &roles, Role::Validation);
        assert!(validation.len() == 10 && validation.iter().all(|it| it.fold() == Some(3)));
        let shares_a_room =
            |it: &&Recording| it.fold() == Some(3) && validation.iter().any(|held| held.room() == it.room());
        assert!(!having(&all, &roles, Role::Train).iter().any(shares_a_room));
        assert_eq!(having(&all, &roles, Role::Test).len(), 27);
        assert!(
            !Protocol::default().is_in_statistics(Role::Test)
                && !Protocol::default().is_in_statistics(Role::Validation)
        );

        let papers = Protocol::Papers.roles(&all).unwrap();
        assert!(
            having(&all, &papers, Role::Train).len() == 1000
                && Protocol::Papers.is_in_statistics(Protocol::Papers.chooses_epoch())
        );
    }

    #[test]
    fn with_few_rooms_recordings_are_held_out_together_with_their_swapped_copies() {
        let mut all = recordings(fold(1, 1..3, 15).flat_map(|stem| [format!("{stem}_swap01"), stem]));
        all.iter_mut().step_by(2).for_each(|copy| copy.dataset = 1);
        let roles = Protocol::default().roles(&all).unwrap();
        let stems = |role| {
            having(&all, &roles, role).iter().map(|it| corpus::unswapped(&it.stem)).collect::<Vec<_>>()
        };
        assert!(stems(Role::Validation).len() == 3 && stems(Role::Validation) == stems(Role::Unused));
    }

    #[test]
    fn a_test_folder_is_never_trained_on_whatever_its_fold() {
        let mut all = recordings(fold(6, 1..2, 2));
        all[1].label_file = "metadata_dev/Dev-Test/fold6_room1_mix1.csv".into();
        assert_eq!(Protocol::default().roles(&all).unwrap(), [Role::Train, Role::Test]);
    }

    #[test]
    fn something_is_always_left_to_train_on() {
        let roles = |stems: Vec<String>| Protocol::default().roles(&recordings(stems));
        assert_eq!(roles(fold(1, 1..2, 1).collect()).unwrap(), [Role::Train]);
        assert!(roles(fold(1, 1..2, 2).collect()).unwrap().contains(&Role::Validation));
        assert!(Protocol::Papers.roles(&recordings(fold(1, 1..2, 2))).is_err());
    }
}
