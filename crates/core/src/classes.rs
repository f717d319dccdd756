//! Class lists: which name has which index.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::labels::Label;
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
    /// The labels of catalogues that mean this class, by id or name. Without any, its own names serve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Pins the class: its events always move, or never do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ClassFile {
    format_version: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unlisted_labels: Vec<String>,
    class: Vec<Class>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parents: BTreeMap<String, Vec<String>>,
}

/// Classes in the order of their indices.
#[derive(Clone, Debug)]
pub struct ClassSet {
    file: ClassFile,
    index_by_key: HashMap<String, usize>,
    index_by_label: HashMap<String, usize>,
}

/// Each class's index, under each of the names that `names_of` gives it.
fn index(
    classes: &[Class],
    names_of: impl Fn(&Class) -> Vec<&String>,
) -> Result<HashMap<String, usize>, String> {
    let mut index_by_key = HashMap::new();
    for (index, class) in classes.iter().enumerate() {
        for name in names_of(class) {
            if name.trim().is_empty() {
                return Err(format!("class {index} has an empty name"));
            }
            if let Some(other) = index_by_key.insert(names::key(name), index).filter(|&other| other != index)
            {
                return Err(format!("`{name}` names both class {other} and class {index}"));
            }
        }
    }
    Ok(index_by_key)
}

impl ClassSet {
    fn new(file: ClassFile) -> Result<Self, String> {
        if file.class.is_empty() {
            return Err("the class list is empty".into());
        }
        let index_by_key =
            index(&file.class, |class| std::iter::once(&class.name).chain(&class.spellings).collect())?;
        let index_by_label = index(&file.class, |class| class.labels.iter().collect())?;
        Ok(Self { file: ClassFile { format_version: FORMAT_VERSION, ..file }, index_by_key, index_by_label })
    }

    /// The 13 classes of STARSS.
    pub fn starss() -> Self {
        static STARSS: LazyLock<ClassSet> = LazyLock::new(|| {
            let file = toml::from_str(seldgen_data::STARSS_CLASSES).expect("the built-in map parses");
            ClassSet::new(file).expect("the built-in map is consistent")
        });
        STARSS.clone()
    }

    /// Reads a class map.
    pub fn read(path: &Path) -> Result<Self> {
        let file: ClassFile = files::read_toml(path)?;
        check_format_version(path, file.format_version)?;
        Self::new(file).map_err(|cause| Error::input(path, cause))
    }

    /// The classes with these names, in this order.
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let class = |name: &str| Class {
            name: name.trim().to_owned(),
            spellings: Vec::new(),
            labels: Vec::new(),
            moves: None,
        };
        Self::new(ClassFile { class: names.into_iter().map(class).collect(), ..ClassFile::default() })
            .map_err(Error::Setting)
    }

    /// As [`Self::from_names`], but the name of a STARSS class means what it means there: it has that class's
    /// spellings and labels, and not those of the classes that were left out.
    pub fn from_list<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let (mut file, starss) = (Self::from_names(names)?.file, Self::starss());
        let meant: Vec<Option<usize>> = file.class.iter().map(|class| starss.index_of(&class.name)).collect();
        for (index, known) in starss.classes().iter().enumerate() {
            match file
                .class
                .iter_mut()
                .zip(&meant)
                .filter(|(_, meant)| **meant == Some(index))
                .collect::<Vec<_>>()[..]
            {
                [(ref mut class, _)] => {
                    class.spellings = std::iter::once(&known.name).chain(&known.spellings).cloned().collect();
                    class.labels = known.labels.clone();
                }
                _ if meant.iter().any(Option::is_some) => {
                    file.unlisted_labels.extend_from_slice(&known.labels)
                }
                _ => {}
            }
        }
        Self::new(file).map_err(Error::Setting)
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
            starss.file.class.iter_mut().for_each(|class| class.moves = None);
            Ok(starss)
        } else if 2 * strangers.len() < found.classes().len() {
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
        &self.file.class
    }

    /// The names, by index.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.classes().iter().map(|class| class.name.as_str())
    }

    /// The index of the class that has this name or spelling.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.index_by_key.get(&names::key(name)).copied()
    }

    /// As [`Self::index_of`], or else the index of the class that has this label.
    pub fn index_of_name_or_label(&self, name: &str) -> Option<usize> {
        self.index_of(name).or_else(|| self.index_by_label.get(&names::key(name)).copied())
    }

    /// The [`names::key`] of every name under which a sound of these classes may be filed: their names and labels,
    /// and the labels directly above those.
    pub fn related_names(&self) -> HashSet<String> {
        let parents = self.parents();
        let above = self
            .classes()
            .iter()
            .flat_map(|class| &class.labels)
            .filter_map(|label| parents.get(label))
            .flatten();
        self.index_by_key
            .keys()
            .chain(self.index_by_label.keys())
            .cloned()
            .chain(above.map(|label| names::key(label)))
            .collect()
    }

    /// Labels that belong to no class, and yet overrule the labels above them.
    pub fn unlisted_labels(&self) -> &[String] {
        &self.file.unlisted_labels
    }

    /// For a label, the broader ones that it lies under: what this map and STARSS's say of the AudioSet ontology.
    pub fn parents(&self) -> BTreeMap<String, Vec<String>> {
        let mut parents = Self::starss().file.parents;
        parents.extend(self.file.parents.clone());
        parents
    }

    /// Refuses the labels of `file` if one has a class beyond the list, which means that the list is not theirs.
    pub fn require_listed(&self, labels: &[Label], file: &Path) -> Result<()> {
        let count = self.classes().len();
        labels.iter().find(|label| label.class as usize >= count).map_or(Ok(()), |label| {
            Err(Error::input(
                file,
                format!(
                    "has class {}, but the list has {count} classes: give it with --classes",
                    label.class
                ),
            ))
        })
    }

    /// Whether every index means the same in both lists.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.classes().len() == other.classes().len()
            && self.names().zip(other.names()).enumerate().all(|(index, (ours, theirs))| {
                other.index_of(ours) == Some(index) || self.index_of(theirs) == Some(index)
            })
    }

    /// The list as a class map, which [`Self::read`] reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(&self.file).expect("a class list is valid TOML")
    }
}

/// How the class list is chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Words", into = "Words")]
pub enum Choice {
    /// The 13 classes of STARSS.
    Starss,
    /// A class map.
    File(PathBuf),
    /// These classes, in this order. A number N stands for the names 0 to N - 1.
    List(Vec<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected \"starss\", a .toml file, a list of names or a number")]
enum Words {
    Count(u16),
    One(String),
    Many(Vec<String>),
}

impl From<Words> for Choice {
    fn from(words: Words) -> Self {
        match words {
            Words::Count(count) => Words::One(count.to_string()).into(),
            Words::One(word) if word.eq_ignore_ascii_case("starss") => Self::Starss,
            Words::One(word) if files::has_extension(word.as_ref(), &["toml"]) => Self::File(word.into()),
            Words::One(count) if count.parse::<u16>().is_ok() => {
                Self::List((0..count.parse().unwrap_or(0)).map(|index: u16| index.to_string()).collect())
            }
            Words::One(list) => Self::List(list.split(',').map(|name| name.trim().to_owned()).collect()),
            Words::Many(names) => Self::List(names),
        }
    }
}

impl From<Choice> for Words {
    fn from(classes: Choice) -> Self {
        match classes {
            Choice::Starss => Self::One("starss".into()),
            Choice::File(path) => Self::One(path.to_string_lossy().into_owned()),
            Choice::List(names) => Self::Many(names),
        }
    }
}

impl std::str::FromStr for Choice {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Words::One(text.into()).into())
    }
}

impl Choice {
    /// The list that it stands for.
    pub fn load(&self) -> Result<ClassSet> {
        match self {
            Self::Starss => Ok(ClassSet::starss()),
            Self::File(path) => ClassSet::read(path),
            Self::List(list) => ClassSet::from_list(list.iter().map(String::as_str)),
        }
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
