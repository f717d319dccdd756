//! The sets that seldgen makes itself, and how they differ from their recipes.

use std::path::{Path, PathBuf};

use seldgen_core::layout::SubsetPaths;
use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::{Error, Result, files};
use seldgen_synth::{Job, Options, Settings, Shard};
use serde_json::json;

use crate::sets::Set;

/// A set that is to be made.
pub(crate) struct Synthesis {
    pub folder: PathBuf,
    parts: Vec<Settings>,
    /// What was asked for, and is not in its recipe.
    pub changes: Vec<String>,
    /// How its inputs differ from the set's.
    pub shortfalls: Vec<String>,
}

/// Where a set lies that was made as its table states.
pub(crate) fn folder_of(name: &str, out: &Path) -> PathBuf {
    out.join("data").join(name)
}

impl Synthesis {
    pub fn new(name: &str, set: &Set, recipe: &Path, layers: &[Recipe], out: &Path) -> Result<Self> {
        let mut inputs = layers.to_vec();
        inputs.iter_mut().for_each(|layer| layer.0.retain(|key, _| Settings::INPUT_KEYS.contains(&key)));
        let [parts, stated] = [layers, &inputs].map(|layers| seldgen_synth::resolve(Some(recipe), layers));
        let (parts, mut changes, mut shortfalls) = (parts?, Vec::new(), Vec::new());
        for (part, stated) in parts.iter().zip(stated?) {
            changes.extend(Recipe::from_fields(part)?.differences(&Recipe::from_fields(&stated)?));
            shortfalls.extend(set.input_shortfalls(&part.rirs, &part.clips)?);
        }
        // A trial has a folder of its own, so that it neither passes for the real set nor stands in its way.
        let folder = match changes.len() + shortfalls.len() {
            0 => folder_of(name, out),
            _ => {
                folder_of(&format!("{name}-{:014x}", Seed::new(0).named(&format!("{parts:?}")).digest()), out)
            }
        };
        let [changes, shortfalls] = [changes, shortfalls].map(|all| about(name, all));
        Ok(Self { folder, parts, changes, shortfalls })
    }

    pub fn jobs(&self, shard: Option<Shard>) -> Result<Vec<Job>> {
        // A subset can be grown, but the rows would also train on what an earlier recipe left there.
        let wanted = |subset: &str| {
            self.parts.iter().find(|it| it.subset() == subset).map_or(0, Settings::mixture_count)
        };
        for subset in files::children(&self.folder.join(seldgen_core::layout::Format::Foa.label_folder()))? {
            if files::children(&subset)?.len() > wanted(&files::name(&subset)) as usize {
                return Err(Error::input(
                    &self.folder,
                    "has more mixtures than its recipe makes: move it away",
                ));
            }
        }
        let options = Options { out: self.folder.clone(), shard, dry_run: false };
        self.parts.iter().map(|part| Job::new(part.clone(), options.clone())).collect()
    }
}

/// How a set that seldgen made earlier differs from the recipe, going by its records. Inputs that are no longer where
/// they were cannot be looked at.
pub(crate) fn shortfalls_of_made(name: &str, set: &Set, recipe: &Path, folder: &Path) -> Result<Vec<String>> {
    let any_inputs = Recipe::from_fields(&json!({ "rirs": "builtin:shoebox", "clips": "builtin:demo" }))?;
    let mut shortfalls = Vec::new();
    for stated in seldgen_synth::resolve(Some(recipe), &[any_inputs])? {
        let Some(saved) = seldgen_synth::saved_settings(&SubsetPaths::new(folder, stated.subset()))? else {
            shortfalls.push(format!("no subset {} was made", stated.subset()));
            continue;
        };
        shortfalls.extend(saved.differences(&stated)?);
        if saved
            .rirs
            .iter()
            .chain(&saved.clips)
            .all(|source| source.exists() || files::builtin(source).is_some())
        {
            shortfalls.extend(set.input_shortfalls(&saved.rirs, &saved.clips)?);
        }
    }
    Ok(about(name, shortfalls))
}

fn about(name: &str, facts: Vec<String>) -> Vec<String> {
    facts.iter().map(|fact| format!("for {name}, {fact}")).collect()
}
