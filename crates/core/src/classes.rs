//! Class lists: which name has which index.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, FORMAT_VERSION, Result, check_format_version, files, names};

/// One class of a [`ClassSet`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    /// The name shown to users.
    pub name: String,
    /// Other folder or column names that mean this class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spellings: Vec<String>,
    /// Pins the class: its events always move, or never do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ClassFile {
    #[serde(default)]
    format_version: u32,
    class: Vec<Class>,
}

/// Classes in the order of their indices.
#[derive(Clone, Debug)]
pub struct ClassSet {
    classes: Vec<Class>,
    index_by_key: HashMap<String, usize>,
}

impl ClassSet {
    fn new(classes: Vec<Class>) -> Result<Self, String> {
        if classes.is_empty() {
            return Err("the class list is empty".into());
        }
        let mut index_by_key = HashMap::new();
        for (index, class) in classes.iter().enumerate() {
            for name in std::iter::once(&class.name).chain(&class.spellings) {
                if name.trim().is_empty() {
                    return Err(format!("class {index} has an empty name"));
                }
                if let Some(other) =
                    index_by_key.insert(names::key(name), index).filter(|&other| other != index)
                {
                    return Err(format!("`{name}` names both class {other} and class {index}"));
                }
            }
        }
        Ok(Self { classes, index_by_key })
    }

    /// The 13 classes of STARSS.
    pub fn starss() -> Self {
        let file: ClassFile = toml::from_str(seldgen_data::STARSS_CLASSES).expect("the built-in map parses");
        Self::new(file.class).expect("the built-in map is consistent")
    }

    /// Reads a class map.
    pub fn read(path: &Path) -> Result<Self> {
        let file: ClassFile = files::read_toml(path)?;
        check_format_version(path, file.format_version)?;
        Self::new(file.class).map_err(|cause| Error::input(path, cause))
    }

    /// The classes with these names, in this order.
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let class = |name: &str| Class { name: name.trim().to_owned(), spellings: Vec::new(), moves: None };
        Self::new(names.into_iter().map(class).collect()).map_err(Error::Setting)
    }

    /// The classes with these names, in alphabetical order. Spellings of one name make one class.
    pub fn alphabetical<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut names = Vec::from_iter(BTreeSet::from_iter(names));
        names.sort_by_cached_key(|name| names::key(name));
        names.dedup_by_key(|name| names::key(name));
        names.sort_by_cached_key(|name| name.to_lowercase());
        Self::from_names(names)
    }

    /// The list for a library that has these class names: STARSS's indices if all are STARSS classes, else
    /// alphabetical order. A few strangers among STARSS classes are refused, so that a stray folder cannot
    /// renumber the rest.
    pub fn infer<'a>(found: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let found = Self::alphabetical(found)?;
        let mut starss = Self::starss();
        let strangers: Vec<&str> = found.names().filter(|name| starss.index_of(name).is_none()).collect();
        if strangers.is_empty() {
            // Only the indices are inferred; pinning motion is for those who ask for the map.
            starss.classes.iter_mut().for_each(|class| class.moves = None);
            Ok(starss)
        } else if 2 * strangers.len() < found.classes.len() {
            Err(Error::Mismatch(format!(
                "most classes are STARSS classes, but these are not: {}. Use `--classes starss` to leave them \
                 out, or list the classes you want, in order, with --classes",
                names::list(strangers)
            )))
        } else {
            Ok(found)
        }
    }

    /// The classes, by index.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    /// The names, by index.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.classes.iter().map(|class| class.name.as_str())
    }

    /// The index of the class that has this name or spelling.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.index_by_key.get(&names::key(name)).copied()
    }

    /// Whether every index means the same in both lists.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.classes.len() == other.classes.len()
            && self.names().zip(other.names()).enumerate().all(|(index, (ours, theirs))| {
                other.index_of(ours) == Some(index) || self.index_of(theirs) == Some(index)
            })
    }

    /// The list as a class map, which [`Self::read`] reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(&ClassFile { format_version: FORMAT_VERSION, class: self.classes.clone() })
            .expect("a class list is valid TOML")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_starss_keeps_its_indices() {
        let classes = ClassSet::infer(["waterTap", "Male speech", "doorCupboard"]).unwrap();
        assert_eq!(classes.classes().len(), 13);
        assert_eq!(
            ["waterTap", "maleSpeech", "door"].map(|name| classes.index_of(name)),
            [Some(10), Some(1), Some(7)]
        );
    }

    #[test]
    fn a_stray_folder_among_starss_classes_is_refused() {
        let error = ClassSet::infer(["bell", "knock", "old"]).unwrap_err().to_string();
        assert!(error.contains("old") && error.contains("--classes"), "{error}");
    }

    #[test]
    fn other_classes_are_alphabetical_whatever_their_case() {
        let classes = ClassSet::infer(["Zebra", "knock", "ant", "bell", "zebra"]).unwrap();
        assert_eq!(classes.names().collect::<Vec<_>>(), ["ant", "bell", "knock", "Zebra"]);
    }

    #[test]
    fn lists_agree_only_in_the_same_order() {
        let list = |names: &str| ClassSet::from_names(names.split(',')).unwrap();
        assert!(list("dog_bark,cat").agrees_with(&list("Dog bark, Cat")));
        assert!(!list("dog,cat").agrees_with(&list("cat,dog")));
        assert!(!list("dog,cat").agrees_with(&list("dog")));
        assert!(ClassSet::from_names(["dog", "Dog"]).is_err());
    }
}
