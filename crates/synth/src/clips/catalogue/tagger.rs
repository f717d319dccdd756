//! From a clip's labels in the AudioSet ontology to one class.
//!
//! Labels are not mapped through their ancestors, which would make a knock a door and a bell music. A class has
//! only the labels that its map lists, and among those that a clip has, the most specific decides.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use seldgen_core::classes::ClassSet;
use seldgen_core::{Error, Result, files, names};
use serde::Deserialize;

/// What a catalogue's clips are wanted for.
#[derive(Clone, Copy)]
pub(crate) enum Tagger<'a> {
    /// Events of these classes.
    Targets(&'a ClassSet),
    /// Sounds that have nothing of these classes in them.
    Others(&'a ClassSet),
}

/// A clip's fate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tag<'a> {
    Class(&'a str),
    TwoClasses,
    Unwanted,
}

/// A tagger that knows one catalogue's labels.
pub(super) struct Rules<'a> {
    tagger: Tagger<'a>,
    name_by_mid: HashMap<String, String>,
    /// The labels that decide. One without a class is known to be something else than the labels above it.
    class_by_mid: HashMap<String, Option<usize>>,
    ancestors: HashMap<String, HashSet<String>>,
    /// The labels of the classes, those below them (a giggle is laughter), and those that a class map puts directly
    /// above them (plain speech may well be male speech).
    near_targets: HashSet<String>,
}

impl<'a> Tagger<'a> {
    /// `name_by_mid` is the catalogue's vocabulary; `ontology` is AudioSet's `ontology.json`, if the user has it.
    pub(super) fn rules(
        self,
        mut name_by_mid: HashMap<String, String>,
        ontology: Option<&Path>,
    ) -> Result<Rules<'a>> {
        let (Self::Targets(classes) | Self::Others(classes)) = self;
        let mut parents = classes.parents();
        for node in ontology.map(read_ontology).transpose()?.unwrap_or_default() {
            node.child_ids
                .into_iter()
                .for_each(|child| parents.entry(child).or_default().push(node.id.clone()));
            name_by_mid.entry(node.id).or_insert(node.name);
        }
        // A map may give a label by its name.
        let mid_by_key: HashMap<String, &String> =
            name_by_mid.iter().map(|(mid, name)| (label_key(name), mid)).collect();
        let mid = |label: &String| mid_by_key.get(&label_key(label)).map_or(label, |mid| mid).clone();
        let mut parents_by_mid = BTreeMap::<String, Vec<String>>::new();
        parents.iter().for_each(|(child, above)| {
            parents_by_mid.entry(mid(child)).or_default().extend(above.iter().map(mid))
        });

        let mut class_by_mid: HashMap<_, _> =
            classes.unlisted_labels().iter().map(|label| (mid(label), None)).collect();
        for (index, class) in classes.classes().iter().enumerate() {
            let own_names =
                std::iter::once(&class.name).chain(&class.spellings).filter(|_| class.labels.is_empty());
            class_by_mid.extend(class.labels.iter().chain(own_names).map(|label| (mid(label), Some(index))));
        }
        let ancestors: HashMap<_, _> = parents_by_mid
            .keys()
            .map(|child| (child.clone(), ancestors_of(child, &parents_by_mid)))
            .collect();

        let is_target = |mid: &String| class_by_mid.get(mid).is_some_and(Option::is_some);
        let mut near_targets: HashSet<String> =
            class_by_mid.keys().filter(|mid| is_target(mid)).cloned().collect();
        near_targets.extend(
            ancestors.iter().filter(|(_, above)| above.iter().any(is_target)).map(|(below, _)| below.clone()),
        );
        near_targets.extend(
            classes
                .parents()
                .iter()
                .filter(|(child, _)| is_target(&mid(child)))
                .flat_map(|(_, above)| above)
                .map(mid),
        );
        Ok(Rules { tagger: self, name_by_mid, class_by_mid, ancestors, near_targets })
    }
}

/// Equal for AudioSet's "Walk, footsteps" and FSD50K's "Walk_and_footsteps".
fn label_key(name: &str) -> String {
    names::words(name).filter(|word| word != "and").collect()
}

fn ancestors_of(child: &str, parents: &BTreeMap<String, Vec<String>>) -> HashSet<String> {
    let (mut found, mut waiting) = (HashSet::new(), vec![child]);
    while let Some(label) = waiting.pop() {
        let unseen = parents
            .get(label)
            .into_iter()
            .flatten()
            .filter(|&parent| parent != child && found.insert(parent.clone()));
        waiting.extend(unseen.map(String::as_str));
    }
    found
}

#[derive(Deserialize)]
struct Node {
    id: String,
    name: String,
    child_ids: Vec<String>,
}

fn read_ontology(path: &Path) -> Result<Vec<Node>> {
    serde_json::from_str(&files::read_text(path)?).map_err(|error| Error::input(path, error))
}

impl Rules<'_> {
    fn lies_under(&self, child: &str, parent: &str) -> bool {
        self.ancestors.get(child).is_some_and(|above| above.contains(parent))
    }

    /// The fate of a clip with these labels.
    pub fn tag<'r>(&'r self, mids: &[&'r str]) -> Tag<'r> {
        match self.tagger {
            Tagger::Targets(classes) => {
                // AudioSet skips steps: Church bell with Music stands for Bell too. Only a step between two of the
                // clip's own labels is added, so that nothing gets a class by its ancestors alone.
                let above =
                    mids.iter().filter_map(|&mid| self.ancestors.get(mid)).flatten().map(String::as_str);
                let between = above.filter(|step| {
                    mids.iter().any(|mid| self.class_by_mid.contains_key(*mid) && self.lies_under(step, mid))
                });
                let deciding = mids
                    .iter()
                    .copied()
                    .chain(between)
                    .filter_map(|mid| Some((mid, *self.class_by_mid.get(mid)?)));
                let is_most_specific =
                    |(mid, _): &(&str, _)| !deciding.clone().any(|(other, _)| self.lies_under(other, mid));
                let mut found = deciding.clone().filter(is_most_specific).filter_map(|(_, class)| class);
                match found.next() {
                    Some(first) if found.all(|other| other == first) => {
                        Tag::Class(&classes.classes()[first].name)
                    }
                    Some(_) => Tag::TwoClasses,
                    None => Tag::Unwanted,
                }
            }
            Tagger::Others(_) => match mids.first() {
                Some(&first) if !mids.iter().any(|&mid| self.near_targets.contains(mid)) => {
                    Tag::Class(self.name_by_mid.get(first).map_or(first, String::as_str))
                }
                _ => Tag::Unwanted,
            },
        }
    }

    /// Whether a moment with these labels must not be part of any clip.
    pub fn forbids(&self, mids: &[&str]) -> bool {
        matches!(self.tagger, Tagger::Others(_)) && !mids.is_empty() && self.tag(mids) == Tag::Unwanted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MUSIC: &str = "/m/04rlf";
    const INSTRUMENT: &str = "/m/04szw";
    const BELL: &str = "/m/0395lw";
    const DOOR: &str = "/m/02dgv";
    const KNOCK: &str = "/m/07r4wb8";
    const SPEECH: &str = "/m/09x0r";
    const DOG: &str = "/m/0bt9lr";

    fn rules(tagger: Tagger) -> Rules {
        tagger.rules([(DOG.to_owned(), "Dog".to_owned())].into(), None).unwrap()
    }

    #[test]
    fn the_most_specific_label_decides() {
        let starss = ClassSet::starss();
        let rules = rules(Tagger::Targets(&starss));
        let cases: [(&[&str], Tag); 10] = [
            (&["/m/03w41f", MUSIC], Tag::Class("bell")),
            (&[KNOCK, DOOR, "/t/dd00071"], Tag::Class("knock")),
            (&["/m/03wwcy", DOOR], Tag::Class("bell")),
            (&[MUSIC, INSTRUMENT, BELL], Tag::Class("bell")),
            (&["/m/0239kh", BELL, INSTRUMENT, MUSIC], Tag::Class("musical_instrument")),
            (&["/m/05r5c", MUSIC], Tag::Class("musical_instrument")),
            (&["/m/064t9", MUSIC, DOG], Tag::Class("music")),
            (&[KNOCK, DOOR, "/m/01j3sz"], Tag::TwoClasses),
            (&["/m/064t9", "/m/05r5c"], Tag::TwoClasses),
            (&[SPEECH, "/t/dd00071"], Tag::Unwanted),
        ];
        cases.into_iter().for_each(|(mids, expected)| assert_eq!(rules.tag(mids), expected, "{mids:?}"));
    }

    #[test]
    fn a_list_takes_starss_classes_as_starss_means_them_and_others_by_name() {
        let listed = ClassSet::from_list(["door", "dog"]).unwrap();
        let rules = rules(Tagger::Targets(&listed));
        let tags = [&[DOOR][..], &[DOG, MUSIC], &[KNOCK, DOOR]].map(|mids| rules.tag(mids));
        assert_eq!(tags, [Tag::Class("door"), Tag::Class("dog"), Tag::Unwanted]);
    }

    #[test]
    fn an_interferer_has_nothing_that_could_be_a_target() {
        let starss = ClassSet::starss();
        let rules = rules(Tagger::Others(&starss));
        let tags = [&[DOG][..], &[DOG, KNOCK], &[SPEECH], &["/m/07r660_"]].map(|mids| rules.tag(mids));
        assert_eq!(tags, [Tag::Class("Dog"), Tag::Unwanted, Tag::Unwanted, Tag::Unwanted]);
    }
}
